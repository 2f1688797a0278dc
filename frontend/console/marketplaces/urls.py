"""Entrances and marketplaces."""

from django.urls import URLPattern, URLResolver, path

from frontend.console.marketplaces import entrances, links, prolific

within_project: list[URLPattern | URLResolver] = [
    path("entrances/", entrances.entrance_list, name="entrances"),
    path("entrances/new/", entrances.new_entrance, name="new_entrance"),
    path("entrances/<id:entrance_id>/", entrances.entrance_detail, name="entrance"),
    path("entrances/<id:entrance_id>/visits/", entrances.visit_list, name="visits"),
    path("entrances/<id:entrance_id>/visits/settle/", entrances.settle_visits, name="settle_visits"),
    path("entrances/<id:entrance_id>/visits/reprice/", entrances.reprice, name="reprice_visits"),
    path("entrances/<id:entrance_id>/links/", links.link_files, name="link_files"),
    path("entrances/<id:entrance_id>/results/", links.results, name="results"),
    path("entrances/<id:entrance_id>/approve/", prolific.approve_visits, name="approve_visits"),
    path("entrances/<id:entrance_id>/bonuses/", prolific.bonuses_page, name="prolific_bonuses"),
    path("entrances/link-files/<id:link_file_id>/", links.download_links, name="link_file"),
    path("entrances/reconciliations/<id:reconciliation_id>/", links.reconciliation_detail, name="reconciliation"),
    path(
        "entrances/reconciliations/<id:reconciliation_id>/report/", links.download_report, name="reconciliation_report"
    ),
    path("entrances/bonus-payments/<id:bonus_payment_id>/settle/", prolific.settle_bonus, name="settle_bonus"),
    path("entrances/prolific/", prolific.account_page, name="prolific"),
    path("entrances/prolific/forget/", prolific.forget_token, name="forget_prolific_token"),
    path("entrances/prolific/groups/<id:group_id>/", prolific.change_group, name="participant_group"),
]
urlpatterns: list[URLPattern | URLResolver] = []
