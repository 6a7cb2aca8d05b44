"""The name under which a released migration loads the secret key."""

from forkpoint.masking.key_file import load

__all__ = ["load"]
