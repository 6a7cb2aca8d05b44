"""Keeps secrets out of everything that is stored or shown, and puts them back where an agent needs them."""

from forkpoint.masking.known_secrets import SECRETS, Secrets
from forkpoint.masking.masks import HIDDEN, masked
from forkpoint.masking.restorer import RESTORER
from forkpoint.masking.sealed_text import hide_settings
from forkpoint.masking.setting_names import secret_part

__all__ = ["HIDDEN", "RESTORER", "SECRETS", "Secrets", "hide_settings", "masked", "secret_part"]
