"""Every button of the console that posts carries an etag, unless it is listed here with its reason."""

from urllib.parse import urlsplit

import pytest
from django.urls import resolve

from testkit.full_project import fill_project
from testkit.routes import address_of, all_routes
from tests.support.console import Tab, signed_in

UNGUARDED = {
    "It only adds something new": [
        *["audits", "data", "filters", "grids", "members", "new_batch", "new_entrance", "new_token", "projects"],
        *["refresh_ranking", "release", "relevance", "results", "rule_from_answer", "runs", "simulations"],
        *["learning_curves", "new_zero_shot_run", "upload_predictions", "webhooks", "whitelists", "workers"],
    ],
    "It asks first, on a page that has the etag": [
        *["delete_onboarding", "pay", "reconciliation", "settle_visits", "undo_review", "worker"],
        *["erase_text", "remove_items", "undo_import"],
    ],
    "It has an etag for each whitelist that can be chosen": ["whitelist_members"],
    "It stops one thing, whatever has become of it": ["cancel_job", "preview", "revoke_token"],
    "It stores nothing": ["worker_preview"],
    "It concerns only the admin's own sign-in": ["account", "sign_in", "sign_out"],
}


@pytest.mark.any_deployment
def test_a_form_that_can_overwrite_or_move_anything_carries_an_etag(lab):
    ids, client, guarded, unguarded = fill_project(lab, "Text"), signed_in(), set(), set()
    for route in all_routes():
        if route.method != "GET" or not route.template.startswith("/console/") or "{secret}" in route.template:
            continue
        reply = client.get(address_of(route.template, ids, token_id=1))
        if reply.status_code != 200 or "text/html" not in reply["Content-Type"]:
            continue
        page = Tab(client, reply)
        for target, fields in page.posts():
            name = resolve(urlsplit(target).path).url_name
            (guarded if "etag" in fields else unguarded).add(name)
    assert len(guarded) > 20
    assert unguarded == {name for names in UNGUARDED.values() for name in names}
