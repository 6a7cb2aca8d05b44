"""The `forkpoint` command with cheap password hashes. At Django's own cost, each sign-in takes half a second."""

from django.contrib.auth.hashers import PBKDF2PasswordHasher

from forkpoint.__main__ import main

if __name__ == "__main__":
    PBKDF2PasswordHasher.iterations = 1000
    main()
