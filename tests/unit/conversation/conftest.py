import os
from unittest import mock

from django.conf import settings

# Showing a value needs the settings. The processes that other tests start must not inherit the variable.
with mock.patch.dict(os.environ, DJANGO_SETTINGS_MODULE="debugger.settings"):
    assert settings.SECRET_KEY
