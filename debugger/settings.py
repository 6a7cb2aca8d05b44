"""`serve` and `worker` put the database's address and the token in the environment before this is read."""

import hashlib
import os
import secrets

from psycopg.conninfo import conninfo_to_dict

from debugger import folders

TOKEN = os.environ.get("FORKPOINT_TOKEN") or secrets.token_urlsafe(24)
DATABASE_URL = os.environ.get("FORKPOINT_DATABASE_URL", "dbname=forkpoint")

# A new token signs everyone out.
SECRET_KEY = hashlib.sha256(f"signing {TOKEN}".encode()).hexdigest()
_HOSTS = os.environ.get("FORKPOINT_ALLOWED_HOSTS", "").replace(",", " ").split()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_HOSTS]
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 << 20

# Cookies are shared by all the ports of a host, so each server has a name of its own.
SESSION_COOKIE_NAME = f"forkpoint_{hashlib.sha256(SECRET_KEY.encode()).hexdigest()[:8]}"
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
CSRF_USE_SESSIONS = True
CSRF_FAILURE_VIEW = "debugger.access.csrf_failure"

INSTALLED_APPS = ["procrastinate.contrib.django", "runs.apps.RunsConfig"]
MIDDLEWARE = [
    "debugger.access.guard_host",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "debugger.access.require_sign_in",
    "django.middleware.csrf.CsrfViewMiddleware",
    "debugger.pages.errors.ShowErrors",
]
ROOT_URLCONF = "debugger.urls"

_DATABASE = conninfo_to_dict(DATABASE_URL)
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _DATABASE.pop("dbname", None) or _DATABASE.get("user") or "postgres",
        "OPTIONS": {**_DATABASE, "pool": {"min_size": 1, "max_size": 30, "max_idle": 60}},
        "CONN_HEALTH_CHECKS": True,
    }
}
CHANNEL_LAYERS = {"default": {"BACKEND": "debugger.live.bridge.NotifyLayer", "CONFIG": {"database": DATABASE_URL}}}
PROCRASTINATE_AUTODISCOVER_MODULE_NAME = ""

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [folders.TEMPLATES],
        "OPTIONS": {
            "builtins": ["debugger.templatetags.figures", "django.templatetags.static"],
            "context_processors": ["debugger.access.template_context"],
        },
    }
]
STATIC_URL = "/static/"
STATIC_ROOT = folders.STATIC
WHITENOISE_MAX_AGE = 0

USE_TZ = True
USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "procrastinate": {"level": "ERROR"}},
}
