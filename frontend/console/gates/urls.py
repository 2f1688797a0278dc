"""Consent, onboarding and withdrawal."""

from django.urls import URLPattern, URLResolver, path

from frontend.console.gates import consent, onboarding, withdrawal

within_project: list[URLPattern | URLResolver] = [
    path("consent/", consent.consent_page, name="consent"),
    path("onboardings/", onboarding.onboarding_list, name="onboardings"),
    path("onboardings/new/", onboarding.edit, name="new_onboarding"),
    path("onboardings/pictures/", onboarding.pictures, name="onboarding_pictures"),
    path("onboardings/<id:onboarding_id>/", onboarding.results, name="onboarding"),
    path("onboardings/<id:onboarding_id>/edit/", onboarding.edit, name="edit_onboarding"),
    path("onboardings/<id:onboarding_id>/reset/", onboarding.reset, name="reset_onboarding"),
    path("onboardings/<id:onboarding_id>/delete/", onboarding.delete, name="delete_onboarding"),
]
urlpatterns: list[URLPattern | URLResolver] = [
    path("workers/withdrawn/", withdrawal.withdrawal_list, name="withdrawals"),
    path("workers/<id:worker_id>/withdraw/", withdrawal.withdraw_worker, name="withdraw_worker"),
]
