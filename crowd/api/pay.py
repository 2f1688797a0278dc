from rest_framework.routers import SimpleRouter

from crowd.api import dashboards, ledger, payouts

router = SimpleRouter()
router.register("projects", ledger.LedgerViewSet, "ledger")
router.register("projects", dashboards.ProjectDashboardViewSet, "project-dashboard")
router.register("batches", dashboards.BatchDashboardViewSet, "batch-dashboard")
router.register("payouts", payouts.PayoutViewSet)
