"""The web server's entry point."""

import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deixis.settings")

application = get_wsgi_application()

# A collection stops every request, so keep each short: little garbage at a time, and never the program itself.
import_module(settings.ROOT_URLCONF)
gc.freeze()
gc.set_threshold(2000)
