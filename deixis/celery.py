import os
from typing import Any

from celery import Celery, signals

from deixis.monitoring.pulse import show_pulse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deixis.settings")

SWEEP_SECONDS = 5

app = Celery("deixis")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.update(
    imports=["jobs.runner", "crowd.tasks"],
    task_default_queue="short",
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_schedule={
        # They expire, so that a stopped worker does not come back to a pile of them.
        name: {"task": name, "schedule": SWEEP_SECONDS, "options": {"expires": 6 * SWEEP_SECONDS}}
        for name in ("jobs.sweep", "crowd.sweep")
    },
)
# The web server's threads publish too, and Celery's "current" app is per thread.
app.set_default()
show_pulse(app)


@signals.setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """While anything is connected to this signal, Celery leaves the logging configuration alone."""
