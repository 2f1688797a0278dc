"""The catalogues, the choice of a page's language, and the words for "no response"."""

import re

import pytest
from babel.messages.mofile import read_mo
from django.conf import settings
from django.utils.translation import gettext, ngettext, to_locale

from crowd.models import Answer, Batch
from formats.text import is_typed_no_response
from projects.languages import LANGUAGES, PLACEHOLDER, plural_categories, using_language, with_braces
from testkit import files

TRANSLATED = [code for code in LANGUAGES if code != "en"]
BESIDES_JAPANESE = [code for code in TRANSLATED if code != "ja"]


def messages(language):
    with (settings.LOCALE_PATHS[0] / to_locale(language) / "LC_MESSAGES/django.mo").open("rb") as file:
        return [message for message in read_mo(file) if message.id]


def placeholders(text):
    return sorted(PLACEHOLDER.findall(with_braces(text)))


@pytest.mark.parametrize("language", TRANSLATED)
def test_every_translation_keeps_its_placeholders_in_every_plural_form(language):
    with using_language(language):
        for message in messages(language):
            if not message.pluralizable:
                assert placeholders(gettext(message.id)) == placeholders(message.id), message.id
                continue
            for counts in plural_categories(language).values():
                # The catalogue's own rule must agree with Unicode's categories.
                (form,) = {ngettext(*message.id, count) for count in counts}
                assert placeholders(form) == placeholders(message.id[1]) or len(counts) == 1, message.id


@pytest.mark.parametrize("language", TRANSLATED)
def test_a_sentence_that_names_a_button_names_it_as_it_is_labelled(language):
    labels = ("Flag", "Skip", "Your record", "Looks outside", "Scene disagrees")
    with using_language(language):
        for message in (one for one in messages(language) if not one.pluralizable):
            for label in (one for one in labels if f"“{one}”" in message.id):
                assert gettext(label) in message.string, message.id


def test_arabic_has_its_six_plural_forms(lab, client):
    lab = lab.another_project("ar")
    limits = {1: "حرف واحد", 2: "حرفين", 3: "3 أحرف", 11: "11 حرفًا", 100: "100 حرف"}
    questions = [{"name": f"q{most}", "type": "text", "label": "?", "max_length": most} for most in limits]
    batch, worker = lab.batch(pictures=1, questions=questions), lab.worker()
    worker.api.session.headers["Accept-Language"] = "ar"
    refusal = worker.submit(worker.claim(batch)["lease"], {f"q{most}": "و" * 101 for most in limits}, 400)
    assert refusal == {f"q{most}": [f"يُرجى عدم تجاوز {words}."] for most, words in limits.items()}


@pytest.mark.parametrize(
    ("code", "language", "submit"),
    [
        ("de-AT", "de", "Senden"),
        ("es-419", "es", "Enviar"),
        ("fr-CA", "fr", "Envoyer"),
        ("zh", "zh-hans", "提交"),
        ("zh-CN", "zh-hans", "提交"),
        ("ko-KR", "ko", "제출"),
        ("ar-EG", "ar", "إرسال"),
        ("ja", "ja", "送信"),
    ],
)
def test_a_project_has_pages_and_instructions_in_its_language_and_they_say_who_translated(
    lab, client, code, language, submit
):
    english, lab = lab.draft_batch()["instructions"], lab.another_project(code)
    batch, worker = lab.batch(pictures=2, rate=150), lab.worker()
    worker.answer(batch)
    assert Batch.objects.get(pk=batch).instructions != english
    with using_language(language):
        mark = gettext("This site’s own text was translated by an AI model.")
    entrance = lab.api.post("entrances/", {"batch": batch, "kind": "public", "name_question": "Who?"})["url"]
    for address in (entrance, f"{worker.link}record/", f"{worker.link}withdraw/", worker.link):
        page = client.get(address, follow=True).text
        assert f'<html lang="{language}"' + (' dir="rtl">' if language == "ar" else ">") in page and mark in page
    assert submit in page
    in_english = client.get(f"{worker.link}?lang=en", follow=True).text
    assert '<html lang="en">' in in_english and "AI model" not in in_english


def test_a_language_without_a_catalogue_follows_the_browser(lab, client):
    for code in ("zh-TW", "pt-BR", "xx"):
        own = lab.another_project(code)
        address = f"{own.worker().link}batches/{own.batch(pictures=1)}/"
        assert '<html lang="en">' in client.get(address).text
        assert '<html lang="de">' in client.get(address, headers={"Accept-Language": "de-CH, en;q=0.5"}).text


def test_english_defaults_from_before_a_catalogue_are_translated_by_a_change_of_language(lab):
    english, lab = lab.draft_batch()["instructions"], lab.another_project("de")
    batch = lab.draft_batch(instructions=english)
    assert batch["instructions"] == english
    lab.api.post(f"projects/{lab.project}/language/", {"language": "de-at"})
    assert Batch.objects.get(pk=batch["id"]).instructions.startswith("Die Person mit dem roten Punkt")


@pytest.mark.parametrize("language", BESIDES_JAPANESE)
def test_the_words_on_the_button_can_be_typed(language):
    with using_language(language):
        (words,) = {re.split("[(（]", gettext(f"No response ({one})"))[0].strip() for one in ("speech", "action")}
        assert words in gettext("Please write something, or choose “No response”.")
    assert is_typed_no_response(f" {words.upper()}. ", is_action=False)


def test_what_people_really_say_is_no_dummy():
    said = "Nichts.|Nein|Keine Antwort?|Keine Antwort ist auch eine|Nada|No|Rien|Ne rien faire"
    said += "|没有|无|없음|아니요|لا|لا شيء"
    assert [text for text in said.split("|") if is_typed_no_response(text, is_action=False)] == []
    done = "Nichts sagen und nicken|Nada|Ne rien faire, puis sourire|无奈地摇头"
    assert [text for text in done.split("|") if is_typed_no_response(text, is_action=True)] == []


def test_typed_words_count_as_the_button_and_stored_answers_keep_their_rows(lab):
    lab = lab.another_project("de")
    lab.import_dialogue([(f"Satz {number}.", "p/0.png", "0", "", "") for number in range(3)])
    lab.import_dialogue(files.dialogue(24))
    batch, worker = lab.batch("response"), lab.worker()
    lease, typed = worker.claim(batch)["lease"], {"verbal": "Keine Antwort.", "non_verbal": "nichts tun"}
    declined = worker.submit(lease, typed)["id"]
    assert Answer.objects.get(pk=declined).data == {"verbal": None, "non_verbal": None}
    assert worker.submit(lease, typed)["duplicate"]
    worker.answer(batch, {"verbal": "Nichts tun.", "non_verbal": "Lächeln"})

    stored = worker.answer(batch)
    Answer.objects.filter(pk=stored).update(data={"verbal": "keine Antwort", "non_verbal": "Winken"})
    lab.api.post(f"answers/{stored}/correction/", {"answer": {"non_verbal": "Nicken"}})
    responses = {row["response"] for row in lab.rows(lab.release())}
    assert {"Nichts tun.", "keine Antwort"} <= responses and "Keine Antwort." not in responses
