from django.urls import path

from frontend.console.review import audits, flags, grid, promotion, queue, undo

within_project = [
    path("answers/", grid.answer_grid, name="answers"),
    path("answers/<id:answer_id>/rule/", grid.rule_from_answer, name="rule_from_answer"),
    path("review/", queue.queue, name="queue"),
    path("review/cards/", queue.queue_cards, name="queue_cards"),
    path("review/workers/", promotion.pilot, name="pilot"),
    path("decisions/", undo.history, name="decisions"),
    path("decisions/<id:review_id>/undo/", undo.undo, name="undo_review"),
    path("flags/", flags.flag_list, name="flags"),
    path("flags/<id:item_id>/<str:change>/", flags.settle_item, name="settle_item"),
    path("audits/", audits.audit_list, name="audits"),
    path("audits/<id:audit_id>/", audits.audit_report, name="audit"),
    path("audits/<id:audit_id>/<id:position>/", audits.audit_entry, name="audit_entry"),
]
