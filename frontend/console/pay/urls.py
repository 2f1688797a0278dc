"""Pay and dashboards."""

from django.urls import URLPattern, URLResolver, path

from frontend.console.pay import balances, ledger, payouts, project_settings, worker

within_project: list[URLPattern | URLResolver] = [
    path("pay/settings/", project_settings.project_settings, name="project_settings"),
    path("workers/<id:worker_id>/", worker.worker_page, name="worker"),
    path("pay/", balances.balances_page, name="pay"),
    path("pay/ledger/", ledger.ledger_page, name="ledger"),
    path("pay/ledger/file/", ledger.ledger_file, name="ledger_file"),
    path("pay/payouts/", payouts.payout_list, name="payouts"),
    path("pay/payouts/new/", payouts.new_payout, name="new_payout"),
    path("pay/payouts/<id:payout_id>/", payouts.payout_detail, name="payout"),
    path("pay/payouts/<id:payout_id>/file/", payouts.payout_file, name="payout_file"),
    path("pay/payouts/<id:payout_id>/paid/", payouts.mark_paid, name="payout_paid"),
    path("pay/payouts/<id:payout_id>/void/", payouts.void, name="payout_void"),
    path("pay/payouts/<id:payout_id>/unpaid/", payouts.mark_unpaid, name="payout_unpaid"),
]
urlpatterns: list[URLPattern | URLResolver] = []
