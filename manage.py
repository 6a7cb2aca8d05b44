#!/usr/bin/env python
"""`python manage.py X` in a checkout is `forkpoint X` when installed."""

from debugger.commands.main import main

if __name__ == "__main__":
    main()
