#!/usr/bin/env python
"""`python manage.py X` in a checkout is `forkpoint X` when installed."""

from forkpoint.__main__ import main

if __name__ == "__main__":
    main()
