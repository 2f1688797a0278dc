"""Correcting the text of answers. Every earlier version is kept, and pay, verdicts and responses stay as they are."""

from collections.abc import Mapping, Sequence

from django.db import transaction

from crowd.filters.hits import current_rule_set, find_hits, matcher_for, store_hits
from crowd.kinds import KINDS, AnswerData
from crowd.models import Answer, Correction
from crowd.privacy.text_columns import texts_in
from crowd.quality.ranking import mark_stale
from crowd.questions import added_questions, added_values, answerable, clean_values, questions_of
from crowd.review.text_index import forget_texts
from crowd.work.screening import search_text_of, update_derived_items
from formats.text import MASK
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit


def versions_of(answer: Answer) -> list[AnswerData]:
    """Return the answer's data as it was submitted or imported, and then after each correction."""
    return [*answer.corrections.order_by("id").values_list("before", flat=True), answer.data]


def correction_facts(answer: Answer) -> Facts:
    return {"Text": [answer.data]}


def count_responses(answer: Answer) -> int:
    """Count the answers to the item that was made from this one."""
    return Answer.objects.filter(item__source=answer).count()


def correct_answer(actor: Staff, answer: Answer, data: object, etag: str | None = None) -> Answer:
    """Correct the fields that `data` gives, and return the answer. Giving the present text changes nothing."""
    while True:
        answer = Answer.objects.select_related("project", "batch").get(pk=answer.pk)
        # The kind's checks and the compiling of the rules can be slow, so they come before the lock.
        corrected = _cleaned(answer, data)
        if corrected == answer.data:
            return answer
        _require_turn_stays(answer, corrected)
        require_etag(etag, correction_facts(answer))
        matcher_for(current_rule_set(answer.project))
        with transaction.atomic():
            lock_project(answer.project_id)
            if Answer.objects.filter(pk=answer.pk).values_list("data", "erased").first() == (answer.data, False):
                correct_answers(actor, answer.project, {answer.pk: corrected})
                audit(actor, "answer.correct", answer.project, answer=answer.pk)
                return Answer.objects.get(pk=answer.pk)


def restore_version(actor: Staff, answer: Answer, number: int = 0, etag: str | None = None) -> Answer:
    """Go back to an earlier version, where 0 is the original. That is one more correction."""
    versions = versions_of(answer)
    if not 0 <= number < len(versions):
        raise invalid("version", f"This answer has the versions 0 to {len(versions) - 1}.")
    restored = {name: versions[number].get(name) for name in correctable_fields(answer)}
    if any(MASK in text for text in texts_in(restored)):
        raise Conflict("erased", "Text was erased from that version, so it cannot be used again.")
    return correct_answer(actor, answer, restored, etag)


def _require_turn_stays(answer: Answer, corrected: AnswerData) -> None:
    for question in KINDS[answer.kind].built_in_questions:
        is_emptied = answer.data.get(question.name) is not None and corrected.get(question.name) is None
        if is_emptied and not question.takes_no_response and answer.derived_items.exists():
            raise invalid(question.name, "This text has been passed on, so it cannot be emptied. Exclude the answer.")


def correctable_fields(answer: Answer) -> list[str]:
    """Return the fields of its kind that the answer was asked for, and then its added questions."""
    kind = KINDS[answer.kind]
    return [*(name for name in kind.fields if name in answer.data), *added_values(kind, answer.data)]


def _cleaned(answer: Answer, data: object) -> AnswerData:
    kind, fields = KINDS[answer.kind], correctable_fields(answer)
    if not fields:
        raise invalid("answer", f"A {kind.name} answer has no text to correct.")
    if not isinstance(data, dict) or not data:
        raise invalid("answer", f"Send an object with one or more of these fields: {', '.join(fields)}.")
    # A client may send back all that it read, as long as it changes only the text.
    if others := [name for name in data if name not in fields and (name, data[name]) not in answer.data.items()]:
        raise invalid("answer", f"{others[0][:40]!r} cannot be corrected. The fields are: {', '.join(fields)}.")
    if answer.erased:
        raise Conflict("erased", "Text was erased from this answer, so it is out of use and cannot be corrected.")
    merged = answer.data | data
    # An import takes text that a submit would refuse, and there must be a way back to it.
    if merged in versions_of(answer):
        return merged
    if answer.batch is None or answer.batch.questions is None:
        return kind.clean_correction(answer.item_id, answer.data, merged)
    questions = answerable(kind, questions_of(answer.batch), answer.item_id)
    for question in questions:
        # A corrected choice takes along the answers that only it had called for.
        if not question.is_shown(merged) and merged[question.name] == answer.data[question.name]:
            merged[question.name] = None
    own = {} if kind.built_in_questions else kind.clean_correction(answer.item_id, answer.data, merged)
    return own | clean_values(questions, merged)


def correct_answers(actor: Staff, project: Project, corrections: Mapping[int, AnswerData]) -> None:
    """Store clean data for a few hundred answers, by id, and pass over erased ones. Needs the project's lock."""
    found = Answer.objects.filter(pk__in=corrections).order_by("id")
    answers = [answer for answer in found if not answer.erased and answer.data != corrections[answer.pk]]
    Correction.objects.bulk_create(Correction(answer=one, before=one.data, created_by=actor) for one in answers)
    originals = dict(Correction.objects.filter(answer__in=answers).order_by("-id").values_list("answer", "before"))
    for answer in answers:
        answer.data, original = corrections[answer.pk], originals[answer.pk]
        answer.corrected = " ".join(
            name for name in correctable_fields(answer) if answer.data[name] != original.get(name)
        )
    save_texts(project, answers)


def save_texts(project: Project, answers: Sequence[Answer]) -> None:
    """Store the answers' changed data, and redo all that is worked out from it. Needs the project's lock."""
    rule_set = current_rule_set(project)
    matcher, added = matcher_for(rule_set), added_questions(project)
    for answer in answers:
        answer.search_text, answer.screened = search_text_of(answer.kind, answer.data), True
        answer.save(update_fields=["data", "corrected", "search_text", "screened"])
        KINDS[answer.kind].text_changed(answer.pk)
    forget_texts(project.pk, [answer.pk for answer in answers])
    store_hits(rule_set, {answer.pk: find_hits(matcher, answer, added) for answer in answers})
    update_derived_items(project.pk, Answer.objects.filter(pk__in=[answer.pk for answer in answers]))
    mark_stale(project.pk, {answer.worker_id for answer in answers if answer.worker_id})
