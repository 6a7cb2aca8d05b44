"""Hears what compiled code does outside: through hooks for a few libraries, and through the barrier for any."""
