"""One set of settings for every deployment. What differs between them comes from the environment."""

import os
from pathlib import Path

import django_stubs_ext

from deixis.settings import environment
from simulator.environment import available_cores

# Lets annotations such as ModelForm[Batch] work at run time.
django_stubs_ext.monkeypatch()

DATA_DIR = environment.data_dir()
SCRATCH_DIR = environment.private_folder(DATA_DIR / "scratch")
IMPORT_DIRS = environment.import_dirs(DATA_DIR)
VOICES = {speaker: os.environ.get(f"DEIXIS_VOICE_{speaker.upper()}", "") for speaker in ("user", "assistant")}
PUBLIC_URL = environment.public_url()
# A running job that is silent for this long is started again.
JOB_TIMEOUT_SECONDS = float(os.environ.get("DEIXIS_JOB_TIMEOUT") or 45)
# Each simulator process may take a gigabyte and two database connections, so a large machine has to ask for more.
SIMULATOR_PROCESSES = environment.count("DEIXIS_SIMULATOR_PROCESSES", min(available_cores(), 8))
# The GPUs that runs may take, one run each. With none named, one run at a time sees them all.
GPUS = environment.gpus()
ENDPOINTS = environment.endpoints()
WEBHOOK_ORIGINS = environment.webhook_origins()

MAX_UPLOAD_MB = environment.count("DEIXIS_MAX_UPLOAD_MB", 50 * 1024)
REQUESTS_PER_SECOND = environment.count("DEIXIS_REQUESTS_PER_SECOND", 100)
SIGN_UPS_PER_ADDRESS = environment.count("DEIXIS_SIGN_UPS_PER_ADDRESS", 100)
LOG_FORMAT = environment.choice("DEIXIS_LOG_FORMAT", "plain", "json")
LOG_REQUESTS = environment.choice("DEIXIS_LOG_LEVEL", "warning", "info") == "info"
METRICS_TOKEN = os.environ.get("DEIXIS_METRICS_TOKEN", "").strip()

PROLIFIC_API_URL = environment.address("DEIXIS_PROLIFIC_API_URL", "https://api.prolific.com")
PROLIFIC_APP_URL = environment.address("DEIXIS_PROLIFIC_APP_URL", "https://app.prolific.com")
PROLIFIC_TIMEOUT_SECONDS = float(os.environ.get("DEIXIS_PROLIFIC_TIMEOUT") or 20)
# Wages for an hour, in pence or cents. Prolific changes them from time to time.
PROLIFIC_LEAST_HOURLY = {
    "GBP": environment.count("DEIXIS_PROLIFIC_LEAST_GBP", 600),
    "USD": environment.count("DEIXIS_PROLIFIC_LEAST_USD", 800),
}
PROLIFIC_RECOMMENDED_HOURLY = {
    "GBP": environment.count("DEIXIS_PROLIFIC_RECOMMENDED_GBP", 900),
    "USD": environment.count("DEIXIS_PROLIFIC_RECOMMENDED_USD", 1200),
}
# The marketplaces' own documents do not confirm these.
LINK_FILE_MAX_ROWS = int(os.environ.get("DEIXIS_LINK_FILE_MAX_ROWS") or 10_500)
LINK_FILE_FORBIDDEN = os.environ.get("DEIXIS_LINK_FILE_FORBIDDEN", '"<')

DEBUG = False
SECRET_KEY = environment.secret_key(DATA_DIR)
ALLOWED_HOSTS = environment.allowed_hosts(PUBLIC_URL)
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
IS_HTTPS = PUBLIC_URL.startswith("https://")
# Deixis speaks no TLS itself, so an https address means that there is a proxy.
PROXIES = environment.count("DEIXIS_PROXIES", int(IS_HTTPS), least=0)
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = IS_HTTPS
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if IS_HTTPS else None
# Scripts and health checks call the web server's own port, and would not follow a redirect with their body.
SECURE_REDIRECT_EXEMPT = ["^api/", "^metrics"]
SECURE_HSTS_SECONDS = environment.count("DEIXIS_HSTS_DAYS", 30 if IS_HTTPS else 0, least=0) * 24 * 3600
_HSTS_SCOPE = environment.choice("DEIXIS_HSTS_SCOPE", "host", "subdomains", "preload")
SECURE_HSTS_INCLUDE_SUBDOMAINS = _HSTS_SCOPE != "host"
SECURE_HSTS_PRELOAD = _HSTS_SCOPE == "preload"
# Django advises both, but the subdomains may be other people's sites, and a preloaded name is hard to take back.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# Cookies ignore ports, so the default names would clash with any other Django site on this host.
SESSION_COOKIE_NAME = "deixis_session"
CSRF_COOKIE_NAME = "deixis_csrf"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "projects",
    "jobs",
    "crowd",
    "releases",
    "simulations",
    "annotation",
    "paraphrase",
    "modeling",
    "marketplaces",
    "judgment",
    "webhooks",
    "frontend",
    "deixis",
]
MIDDLEWARE = [
    *(["deixis.metrics.RequestMetricsMiddleware"] if METRICS_TOKEN or LOG_REQUESTS else []),
    *(["frontend.security.AssumeHttpsMiddleware"] if IS_HTTPS else []),
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "frontend.security.ContentPolicyMiddleware",
    "deixis.request_limits.RateLimitMiddleware",
    "deixis.error_responses.CommonMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    # Most submits go no further, so what must apply to them comes before this.
    "deixis.direct_submit.DirectSubmitMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "deixis.request_limits.BodySizeMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "deixis.error_responses.KnownFailureMiddleware",
]
ROOT_URLCONF = "deixis.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"i18n": "frontend.templatetags.escaped_i18n"},
        },
    }
]
# It warns of two tag libraries with one name, and replacing `i18n` is meant.
SILENCED_SYSTEM_CHECKS += ["templates.W003"]

DATABASES = {"default": environment.database(DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "projects.Staff"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "console:sign_in"
LOGIN_REDIRECT_URL = "console:projects"

LANGUAGE_CODE = "en"
LANGUAGES = [
    ("en", "English"),
    ("de", "Deutsch"),
    ("es", "Español"),
    ("fr", "Français"),
    ("ar", "العربية"),
    ("zh-hans", "简体中文"),
    ("ja", "日本語"),
    ("ko", "한국어"),
]
LOCALE_PATHS = [Path(__file__).parents[2] / "frontend" / "locale"]
TIME_ZONE = "UTC"

MEDIA_ROOT = environment.private_folder(DATA_DIR / "media")
STORAGES = {
    "default": environment.storage(),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
FILE_UPLOAD_TEMP_DIR = str(SCRATCH_DIR)
STATIC_URL = "/static/"
# Served straight from the installed packages, so there is no collectstatic step to forget.
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "crowd.api.auth.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["projects.api.permissions.IsAdmin"],
    "DEFAULT_PARSER_CLASSES": [
        "projects.api.drf_defaults.StrictJsonParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["projects.api.drf_defaults.Utf8JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "projects.api.drf_defaults.IgnoreAcceptHeader",
    "DEFAULT_PAGINATION_CLASS": "projects.api.drf_defaults.Pagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "projects.api.base.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Deixis",
    "DESCRIPTION": "Send `Authorization: Token …` with a staff token, or a worker's token for the `work` routes.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "ENUM_NAME_OVERRIDES": {
        "JobState": "jobs.models.JobState",
        "BatchState": "crowd.models.BatchState",
        "WorkerState": "crowd.models.WorkerState",
        "FlagState": "crowd.models.FlagState",
        "PayoutState": "crowd.models.PayoutState",
        "DeliveryState": "webhooks.models.DeliveryState",
        "EventType": "webhooks.models.EventType",
    },
}

CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT, CELERY_BROKER_TRANSPORT_OPTIONS = environment.broker(DATA_DIR)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "deixis.log_formats.SecretHidingFormatter", "fmt": "%(asctime)s %(levelname)s %(message)s"},
        "json": {"()": "deixis.log_formats.JsonFormatter"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    # A refused request is routine: every mistyped answer is a 400.
    "loggers": {
        "django.request": {"level": "ERROR"},
        **{name: {"level": "INFO" if LOG_REQUESTS else "WARNING"} for name in ("deixis", "jobs")},
    },
}
