from rest_framework.routers import SimpleRouter

from marketplaces.api import entrances, links, prolific

router = SimpleRouter()
router.register("entrances", entrances.EntranceViewSet)
router.register("entrances", prolific.StudyViewSet, "study")
router.register("link-files", links.LinkFileViewSet)
router.register("reconciliations", links.ReconciliationViewSet)
router.register("projects", prolific.AccountViewSet, "prolific-account")
router.register("bonus-payments", prolific.BonusPaymentViewSet)
router.register("participant-groups", prolific.GroupViewSet)
