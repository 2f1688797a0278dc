"""The REST API's routes, and the prefixes of the worker's pages, the entrances and the console."""

from django.urls import include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView
from rest_framework.routers import SimpleRouter

from annotation import api as annotation
from crowd.api import (
    answers,
    batches,
    dashboards,
    filters,
    imports,
    items,
    onboarding,
    own_record,
    pay,
    projects,
    promotion,
    quality,
    reviews,
    whitelists,
    work,
    workers,
)
from deixis.metrics import metrics
from jobs.api import JobViewSet
from judgment.quality_api import QualityViewSet
from judgment.results_api import ResultsViewSet
from marketplaces.api import entrances, links, prolific, studies
from modeling.api import GridViewSet, ReleaseHoldsViewSet, RelevanceCheckViewSet, RunViewSet
from modeling.endpoints.api import EndpointViewSet, RunPreviewViewSet
from modeling.learning_curves.api import LearningCurveViewSet
from modeling.ranking.api import RankViewSet
from modeling.uploads_api import PredictionsViewSet
from paraphrase import api as paraphrase
from projects.api.views import HealthView, StaffAccountViewSet
from releases import withdrawal_api
from releases.api import CurrentAnswersViewSet, ReleaseViewSet
from releases.output_api import ExportViewSet, ReportViewSet
from simulations.api import SimulationViewSet
from webhooks.api import DeliveryViewSet, EventViewSet, WebhookViewSet

router = SimpleRouter()
router.register("projects", projects.ProjectViewSet, "project")
router.register("projects", imports.ImportViewSet, "import")
router.register("imports", imports.ImportRecordViewSet, "import-record")
router.register("projects", filters.RulesViewSet, "rules")
router.register("projects", promotion.TallyViewSet, "tally")
router.register("staff", StaffAccountViewSet)
router.register("jobs", JobViewSet)
router.register("workers", workers.WorkerViewSet)
router.register("whitelists", whitelists.WhitelistViewSet)
router.register("whitelists", promotion.PromotionViewSet, "promotion")
router.register("batches", batches.BatchViewSet)
router.register("answers", answers.AnswerViewSet)
router.register("reviews", reviews.ReviewViewSet)
router.register("audits", reviews.AuditViewSet)
router.register("items", items.ItemViewSet)
router.register("projects", annotation.ProjectPictureViewSet, "project-picture")
router.register("pictures", annotation.PictureViewSet, "picture")
router.register("flags", items.FlagViewSet)
router.register("projects", items.GalleryViewSet, "gallery")
router.register("releases", ReleaseViewSet)
router.register("exports", ExportViewSet, "export")
router.register("reports", ReportViewSet, "report")
router.register("runs", RunViewSet)
router.register("runs", RankViewSet, "rank")
router.register("grids", GridViewSet)
router.register("learning-curves", LearningCurveViewSet)
router.register("relevance-checks", RelevanceCheckViewSet)
router.register("projects", EndpointViewSet, "endpoint")
router.register("simulations", SimulationViewSet)
router.register("projects", onboarding.ConsentViewSet, "consent")
router.register("onboardings", onboarding.OnboardingViewSet)
router.register("batches", onboarding.OwnGatesViewSet, "own-gates")
router.register("me", own_record.OwnRecordViewSet, "own-record")
router.register("projects", quality.RankingViewSet, "ranking")
router.register("entrances", entrances.EntranceViewSet)
router.register("entrances", prolific.StudyViewSet, "study")
router.register("link-files", links.LinkFileViewSet)
router.register("reconciliations", links.ReconciliationViewSet)
router.register("batches", studies.DraftViewSet, "study-draft")
router.register("entrances", studies.PublishingViewSet, "study-publishing")
router.register("projects", prolific.AccountViewSet, "prolific-account")
router.register("bonus-payments", prolific.BonusPaymentViewSet)
router.register("participant-groups", prolific.GroupViewSet)
router.register("projects", pay.LedgerViewSet, "ledger")
router.register("projects", dashboards.ProjectDashboardViewSet, "project-dashboard")
router.register("batches", dashboards.BatchDashboardViewSet, "batch-dashboard")
router.register("batches", QualityViewSet, "judgment-quality")
router.register("payouts", pay.PayoutViewSet)
router.register("batches", pay.RepricingViewSet, "repricing")
router.register("projects", paraphrase.DialogViewSet, "dialog")
router.register("dialogs", paraphrase.DialogErasureViewSet, "dialog-erasure")
router.register("erasures", reviews.ErasureViewSet)
router.register("answers", paraphrase.SpeechViewSet, "speech")
router.register("workers", withdrawal_api.WithdrawalViewSet, "withdrawal")
router.register("me", withdrawal_api.OwnWithdrawalViewSet, "own-withdrawal")
router.register("events", EventViewSet)
router.register("webhooks", WebhookViewSet)
router.register("deliveries", DeliveryViewSet)

api = [
    # The workers' routes come first, as they take nearly all the traffic.
    path("leases/<id:id>/submit/", work.SubmitView.as_view()),
    path("leases/<id:id>/media/", work.LeaseMediaView.as_view()),
    path("leases/<id:id>/draft/", work.DraftView.as_view()),
    path("leases/<id:id>/check/", work.CheckView.as_view()),
    path("leases/<id:id>/files/<str:name>", work.LeaseFileView.as_view()),
    path("leases/<id:id>/skip/", work.SkipView.as_view()),
    path("leases/<id:id>/unskip/", work.UnskipView.as_view()),
    path("leases/<id:id>/flag/", work.FlagView.as_view()),
    path("batches/<id:id>/claim/", work.ClaimView.as_view()),
    path("batches/<id:id>/progress/", work.WorkerProgressView.as_view()),
    path("items/<id:pk>/files/<str:name>", items.ItemViewSet.as_view({"get": "file"}), name="item-file"),
    path("answers/<id:pk>/speech/<str:name>", paraphrase.SpeechViewSet.as_view({"get": "file"}), name="speech-file"),
    path("projects/<id:pk>/answers.csv", CurrentAnswersViewSet.as_view({"get": "sheet"}), name="answers-csv"),
    path("projects/<id:pk>/answers.jsonl", CurrentAnswersViewSet.as_view({"get": "lines"}), name="answers-jsonl"),
    path("batches/<id:pk>/estimate/", ResultsViewSet.as_view({"get": "estimate"})),
    path("batches/<id:pk>/results/", ResultsViewSet.as_view({"get": "results"}), name="results-json"),
    path("batches/<id:pk>/results/figures.csv", ResultsViewSet.as_view({"get": "summary"}), name="results-summary"),
    path("batches/<id:pk>/results/judges.csv", ResultsViewSet.as_view({"get": "workers"}), name="results-workers"),
    path("batches/<id:pk>/results/judgments.csv", ResultsViewSet.as_view({"get": "judgments"}), name="results-raw"),
    path("batches/<id:pk>/results/labels.csv", ResultsViewSet.as_view({"get": "labels"}), name="results-labels"),
    path("batches/<id:pk>/results/tables.tex", ResultsViewSet.as_view({"get": "latex"}), name="results-latex"),
    path("health/", HealthView.as_view()),
    path(
        "releases/<id:pk>/splits/<str:task>/<str:split>.jsonl", ReleaseViewSet.as_view({"get": "split"}), name="split"
    ),
    path("releases/<id:pk>/holds/", ReleaseHoldsViewSet.as_view({"get": "holds"})),
    path("releases/<id:pk>/predictions/", PredictionsViewSet.as_view({"post": "upload"})),
    path("releases/<id:pk>/manifest.json", ReleaseViewSet.as_view({"get": "manifest"}), name="manifest"),
    path("releases/<id:pk>/release.zip", ReleaseViewSet.as_view({"get": "archive"}), name="release-zip"),
    path("releases/<id:pk>/files/<path:path>", ReleaseViewSet.as_view({"get": "file"}), name="release-file"),
    path("exports/<id:pk>/export.zip", ExportViewSet.as_view({"get": "archive"}), name="export-zip"),
    path("reports/<id:pk>/files/<str:name>", ReportViewSet.as_view({"get": "file"}), name="report-file"),
    path("runs/table.csv", RunViewSet.as_view({"get": "sheet"}), name="runs-csv"),
    path("runs/table.tex", RunViewSet.as_view({"get": "latex"}), name="runs-latex"),
    path("runs/preview/", RunPreviewViewSet.as_view({"post": "preview"})),
    path("runs/<id:pk>/model.zip", RunViewSet.as_view({"get": "archive"}), name="model-zip"),
    path("runs/<id:pk>/weights.safetensors", RunViewSet.as_view({"get": "weights"}), name="weights"),
    path("runs/<id:pk>/predictions.jsonl", RunViewSet.as_view({"get": "predictions"}), name="predictions"),
    path("runs/<id:pk>/files/<path:path>", RunViewSet.as_view({"get": "file"}), name="run-file"),
    path("grids/<id:pk>/table.csv", GridViewSet.as_view({"get": "sheet"}), name="grid-csv"),
    path("grids/<id:pk>/table.tex", GridViewSet.as_view({"get": "latex"}), name="grid-latex"),
    path("simulations/<id:pk>/dialogs.jsonl", SimulationViewSet.as_view({"get": "dialogs"}), name="dialogs"),
    path("simulations/<id:pk>/simulation.zip", SimulationViewSet.as_view({"get": "archive"}), name="simulation-zip"),
    path("simulations/<id:pk>/files/<path:path>", SimulationViewSet.as_view({"get": "file"}), name="simulation-file"),
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerView.as_view(url_name="schema"), name="api-docs"),
    *router.urls,
]

urlpatterns = [
    path("api/v1/", include(api)),
    path("w/", include("frontend.worker.urls")),
    path("m/", include("frontend.entrances.entry")),
    path("console/", include("frontend.console.urls")),
    re_path(r"^metrics/?$", metrics, name="metrics"),
    path("", RedirectView.as_view(pattern_name="console:projects")),
]

handler400 = "deixis.error_responses.bad_request"
handler404 = "deixis.error_responses.not_found"
handler500 = "deixis.error_responses.server_error"
