from django.urls import path

from frontend.worker import gates, record, views

app_name = "worker"
urlpatterns = [
    path("<str:token>/", views.home, name="home"),
    path("<str:token>/batches/<id:batch_id>/", views.task, name="task"),
    path("<str:token>/batches/<id:batch_id>/consent/", gates.consent_form, name="consent"),
    path("<str:token>/batches/<id:batch_id>/declined/", gates.declined, name="declined"),
    path("<str:token>/batches/<id:batch_id>/introduction/", gates.introduction, name="introduction"),
    path("<str:token>/batches/<id:batch_id>/introduction/<id:item_id>/", gates.picture, name="example_picture"),
    path("<str:token>/record/", record.record, name="record"),
    path("<str:token>/record/pictures/<id:item_id>/", record.picture, name="answered_picture"),
    path("<str:token>/withdraw/", record.withdrawal, name="withdraw"),
]
