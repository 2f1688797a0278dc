"""The web server's entry point."""

import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from deixis.request_queue import RequestQueue

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deixis.settings")

application = RequestQueue(get_wsgi_application(), import_module("deixis.metrics").CLAIMS_TURNED_AWAY.inc)

# A collection stops every request, so keep each short: little garbage at a time, and never the program itself.
import_module(settings.ROOT_URLCONF)
gc.freeze()
gc.set_threshold(2000)
