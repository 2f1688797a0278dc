from django.urls import path

from frontend.worker import gates, pages, record, views

app_name = "worker"
urlpatterns = [
    path("<slug:token>/", views.home, name="home"),
    path("<slug:token>/batches/<id:batch_id>/", views.task, name="task"),
    path("<slug:token>/batches/<id:batch_id>/consent/", gates.consent_form, name="consent"),
    path("<slug:token>/batches/<id:batch_id>/declined/", gates.declined, name="declined"),
    path("<slug:token>/batches/<id:batch_id>/introduction/", gates.introduction, name="introduction"),
    path("<slug:token>/batches/<id:batch_id>/introduction/<id:item_id>/", gates.picture, name="example_picture"),
    path("<slug:token>/record/", record.record, name="record"),
    path("<slug:token>/record/pictures/<id:item_id>/", record.picture, name="answered_picture"),
    path("<slug:token>/withdraw/", record.withdrawal, name="withdraw"),
    path("<path:rest>", pages.stray_link),
]
