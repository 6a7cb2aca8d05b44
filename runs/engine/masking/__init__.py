"""Keeps secrets out of everything that is stored or shown, and puts them back where an agent needs them."""

from .known import SECRETS, Secrets
from .masks import HIDDEN, masked
from .restoring import RESTORER
from .setting_names import secret_part
from .typed import hide_settings

__all__ = ["HIDDEN", "RESTORER", "SECRETS", "Secrets", "hide_settings", "masked", "secret_part"]
