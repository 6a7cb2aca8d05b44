"""Every command puts the database's address in the environment before this is read."""

import os
import secrets
from urllib.parse import urlsplit

from django.http.request import split_domain_port
from psycopg.conninfo import conninfo_to_dict

from debugger import address, folders

DATABASE_URL = os.environ.get("FORKPOINT_DATABASE_URL", "dbname=forkpoint")

# A web process replaces these two, and names the cookies, once it has the database: see debugger.accounts.keys.
TOKEN = secrets.token_urlsafe(24)
SECRET_KEY = secrets.token_urlsafe(48)

PUBLIC_URL = address.public()
_HOSTS = os.environ.get("FORKPOINT_ALLOWED_HOSTS", "").replace(",", " ").split()
_HOSTS += [split_domain_port(urlsplit(PUBLIC_URL).netloc)[0]] if PUBLIC_URL else []
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_HOSTS]
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 << 20

SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
CSRF_COOKIE_HTTPONLY = True
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
CSRF_FAILURE_VIEW = "debugger.access.csrf_failure"
_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": f"{_VALIDATORS}.UserAttributeSimilarityValidator"},
    {"NAME": f"{_VALIDATORS}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATORS}.NumericPasswordValidator"},
]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "procrastinate.contrib.django",
    "runs.apps.RunsConfig",
    "debugger.accounts",
    "debugger.webhooks",
]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
MIDDLEWARE = [
    "debugger.access.guard_host",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "debugger.pages.errors.RefuseWithoutDatabase",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",  # outside the next, whose sign-in form needs its cookie
    "debugger.access.require_role",
    "debugger.pages.errors.ShowErrors",
]
ROOT_URLCONF = "debugger.urls"

_DATABASE = conninfo_to_dict(DATABASE_URL)
DATABASES = {
    "default": {
        "ENGINE": "runs.backend",
        "NAME": _DATABASE.pop("dbname", None) or _DATABASE.get("user") or "postgres",
        # Only runs.queries.prepared prepares statements: Django binds the parameters of its own itself.
        "OPTIONS": {
            **_DATABASE,
            "prepare_threshold": 5,
            "pool": {"min_size": 1, "max_size": 30, "max_idle": 3, "timeout": 0.5},
        },
        "CONN_HEALTH_CHECKS": True,
    }
}
CHANNEL_LAYERS = {
    "default": {"BACKEND": "debugger.live.notify_layer.NotifyLayer", "CONFIG": {"database": DATABASE_URL}}
}
PROCRASTINATE_AUTODISCOVER_MODULE_NAME = ""

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [folders.TEMPLATES],
        "OPTIONS": {
            "builtins": ["debugger.templatetags.figures", "debugger.templatetags.diffs", "django.templatetags.static"],
            "context_processors": ["debugger.access.template_context"],
        },
    }
]
# The address changes with the files, so a browser never has to ask whether its copies are still good.
STATIC_URL = f"/static/{folders.digest(folders.STATIC)}/"
STATIC_ROOT = folders.STATIC
WHITENOISE_MAX_AGE = 365 * 24 * 3600

USE_TZ = True
USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {"outages": {"()": "runs.availability.OutageLogFilter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "filters": ["outages"]}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "procrastinate": {"level": "ERROR"},
        "psycopg": {"level": "ERROR"},
    },
}
