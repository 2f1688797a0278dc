from rest_framework.routers import SimpleRouter

from crowd.api import dashboards, pay

router = SimpleRouter()
router.register("projects", pay.LedgerViewSet, "ledger")
router.register("projects", dashboards.ProjectDashboardViewSet, "project-dashboard")
router.register("batches", dashboards.BatchDashboardViewSet, "batch-dashboard")
router.register("payouts", pay.PayoutViewSet)
