from django.urls import path

from frontend.entrances import arriving, leaving, prolific
from frontend.worker.pages import stray_link

app_name = "entrances"
urlpatterns = [
    path("join/<slug:key>/", arriving.by_public_link, name="public"),
    path("link/<slug:key>/", arriving.by_link, name="link"),
    path("prolific/<slug:key>/", prolific.from_prolific, name="prolific"),
    path("finish/<slug:token>/<id:batch_id>/", leaving.finish, name="finish"),
    path("sign-out/", arriving.sign_out, name="sign_out"),
    path("<path:rest>", stray_link),
]
