"""The routes of the worker's pages."""

from django.urls import path

from frontend.worker import onboarding, pages, record, task_pages

app_name = "worker"
urlpatterns = [
    path("<slug:token>/", task_pages.home, name="home"),
    path("<slug:token>/batches/<id:batch_id>/", task_pages.task, name="task"),
    path("<slug:token>/batches/<id:batch_id>/consent/", onboarding.consent_form, name="consent"),
    path("<slug:token>/batches/<id:batch_id>/declaration/", onboarding.declaration, name="declaration"),
    path("<slug:token>/batches/<id:batch_id>/declined/", onboarding.declined, name="declined"),
    path("<slug:token>/batches/<id:batch_id>/introduction/", onboarding.introduction, name="introduction"),
    path("<slug:token>/batches/<id:batch_id>/introduction/<id:item_id>/", onboarding.picture, name="example_picture"),
    path("<slug:token>/record/", record.record, name="record"),
    path("<slug:token>/record/pictures/<id:answer_id>/", record.picture, name="answered_picture"),
    path("<slug:token>/withdraw/", record.withdrawal, name="withdraw"),
    path("<path:rest>", pages.unmatched_link),
]
