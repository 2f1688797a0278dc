"""The console's routes. Larger subjects keep their own lists beside their views."""

from django.contrib.auth.views import LogoutView
from django.urls import include, path

from frontend.console import (
    authentication,
    batches,
    dialogs,
    filters,
    imports,
    jobs,
    onboarding,
    projects,
    quality,
    releases,
    simulations,
    staff,
    whitelists,
    workers,
)
from frontend.console.marketplaces import urls as marketplaces
from frontend.console.modeling import urls as modeling
from frontend.console.pay import urls as pay
from frontend.console.review import urls as review

within_project = [
    *dialogs.within_project,
    *onboarding.within_project,
    *marketplaces.within_project,
    *modeling.within_project,
    *pay.within_project,
    *releases.within_project,
    *review.within_project,
    *quality.within_project,
    path("", projects.overview, name="project"),
    path("members/", projects.member_list, name="members"),
    path("members/<id:staff_id>/remove/", projects.remove_member, name="remove_member"),
    path("members/share-workers/", projects.share_workers, name="share_workers"),
    path("data/", imports.import_list, name="data"),
    path("items/<str:kind>/", imports.item_list, name="items"),
    path("batches/", batches.batch_list, name="batches"),
    path("batches/new/<str:kind>/", batches.new_batch, name="new_batch"),
    path("batches/<id:batch_id>/", batches.batch_detail, name="batch"),
    path("batches/<id:batch_id>/<str:change>/", batches.change_state, name="batch_state"),
    path("filters/", filters.rule_list, name="filters"),
    path("filters/preview/<id:job_id>/", filters.preview, name="preview"),
    path("filters/<str:change>/", filters.change_rules, name="change_rules"),
    path("simulations/", simulations.simulation_list, name="simulations"),
    path("simulations/<id:simulation_id>/", simulations.simulation_detail, name="simulation"),
    path("simulations/<id:simulation_id>/dialogs/<id:position>/", simulations.dialog_detail, name="simulated_dialog"),
    path("simulations/<id:simulation_id>/resume/", simulations.resume, name="resume_simulation"),
    path("simulations/<id:simulation_id>/delete/", simulations.delete, name="delete_simulation"),
    path("jobs/", jobs.job_list, name="jobs"),
    path("jobs/<id:job_id>/", jobs.job_detail, name="job"),
    path("jobs/<id:job_id>/cancel/", jobs.cancel, name="cancel_job"),
]

app_name = "console"
urlpatterns = [
    path("", projects.project_list, name="projects"),
    path("projects/<id:project_id>/", include(within_project)),
    path("workers/", workers.worker_list, name="workers"),
    path("workers/<id:worker_id>/link/", workers.replace_link, name="replace_link"),
    path("workers/<id:worker_id>/link/revoke/", workers.revoke_link, name="revoke_link"),
    path("workers/<id:worker_id>/block/", workers.block, name="block_worker"),
    path("workers/<id:worker_id>/unblock/", workers.unblock, name="unblock_worker"),
    path("whitelists/", whitelists.whitelist_list, name="whitelists"),
    path("whitelists/members/", whitelists.change_members, name="whitelist_members"),
    path("whitelists/<id:whitelist_id>/", whitelists.whitelist_detail, name="whitelist"),
    path("whitelists/<id:whitelist_id>/history/", whitelists.history, name="whitelist_history"),
    *onboarding.urlpatterns,
    *marketplaces.urlpatterns,
    *pay.urlpatterns,
    *quality.urlpatterns,
    path("staff/", staff.account_list, name="staff"),
    path("staff/<id:staff_id>/role/", staff.change_role, name="change_role"),
    path("staff/<id:staff_id>/link/", staff.reissue_link, name="reissue_link"),
    path("staff/<id:staff_id>/end/", staff.end_account, name="end_account"),
    path("account/", authentication.account_page, name="account"),
    path("account/tokens/", authentication.new_api_token, name="new_token"),
    path("account/tokens/<id:token_id>/revoke/", authentication.revoke_api_token, name="revoke_token"),
    path("enter/<str:secret>/", authentication.sign_in_by_link),
    path("sign-in/", authentication.sign_in, name="sign_in"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
]
