"""Data from before workers belonged to projects."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from crowd.access import may_act_everywhere, seen_worker, whitelists_changed_by, workers_seen_by
from crowd.counters.updating import stop_counting
from crowd.models import Admission, Batch
from projects.models import Staff
from projects.staff_members import accounts_managed_by
from tests.support.access import is_admitted

BEFORE = [("crowd", "0016_lease_rate"), ("projects", "0003_attempts_and_expiry")]


def migrate_to_the_end():
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())


@pytest.fixture
def add(transactional_db):
    """Takes the database back, and adds a row to it."""
    stop_counting()
    MigrationExecutor(connection).migrate(BEFORE)
    apps = MigrationExecutor(connection).loader.project_state(BEFORE).apps
    yield lambda model, **values: apps.get_model(model).objects.create(**values)
    migrate_to_the_end()


def test_everyone_keeps_their_batches_and_is_seen_by_someone(add, transactional_db):
    def record(actor, action, project=None, **detail):
        return add("projects.AuditEvent", actor=actor, action=action, project=project, detail=detail)

    def worker(name, inviter=None, **more):
        made = add("crowd.Worker", name=name, token_digest=name, **more)
        if inviter:
            record(inviter, "worker.invite", worker=made.pk)
        return made

    def batch(project, state="open"):
        return add("crowd.Batch", project=project, kind="utterance", answers_per_item=1, state=state).pk

    ann, bob, left = (add("projects.Staff", name=name, role="admin") for name in ("ann", "bob", "left"))
    anns, bobs = (add("projects.Project", name=name, language="en") for name in ("Ann's", "Bob's"))
    anns.members.add(ann)
    bobs.members.add(bob)
    record(ann, "member.add", anns, staff=left.pk)
    of_ann, of_left, scripted = worker("Of Ann", ann), worker("Of one who left", left), worker("Scripted")
    record(ann, "member.remove", anns, staff=left.pk)
    too_late = worker("Invited after leaving", left)
    type(too_late).objects.filter(pk=too_late.pk).update(created_at=timezone.now() + timedelta(seconds=1))
    blocked = worker("Blocked", ann, state="blocked", state_reason="Spam")
    record(bob, "worker.block", worker=blocked.pk)
    from_a_file, whitelist = worker("From a file", invited=False), add("crowd.Whitelist", name="Bob's list")
    record(bob, "whitelist.create", whitelist=whitelist.pk)
    add("crowd.WhitelistMember", whitelist=whitelist, worker=from_a_file)
    old, closed = [batch(anns), batch(bobs)], batch(bobs, "closed")
    add("crowd.Seat", worker=blocked, batch_id=old[1])

    migrate_to_the_end()
    invited = [SimpleNamespace(id=one.pk) for one in (of_ann, of_left, scripted, too_late)]
    assert all(is_admitted(one, each) for one in invited for each in old)
    assert not any(is_admitted(from_a_file, each) for each in old) and not Admission.objects.filter(batch=closed)
    new = [Batch.objects.create(project_id=one.pk, kind="utterance", answers_per_item=1).pk for one in (anns, bobs)]
    assert [is_admitted(one, new[0]) for one in invited] == [True, True, True, False]
    assert not any(is_admitted(one, new[1]) for one in invited)

    ann, bob, left = Staff.objects.order_by("id")
    assert [sorted(workers_seen_by(staff).values_list("name", flat=True)) for staff in (ann, bob, left)] == [
        ["Blocked", "Of Ann", "Of one who left", "Scripted"],
        ["Blocked", "From a file"],
        ["Invited after leaving", "Of one who left"],
    ]
    assert may_act_everywhere(ann, of_ann.pk) and [one.pk for one in whitelists_changed_by(bob)] == [whitelist.pk]
    assert [seen_worker(staff, blocked.pk).state_reason for staff in (ann, bob)] == ["", "Spam"]
    assert (list(accounts_managed_by(ann)), list(accounts_managed_by(bob))) == ([left], [])
