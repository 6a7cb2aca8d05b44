from __future__ import annotations

from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Now

from debugger.accounts.roles import Person


class Account(models.Model):
    user = models.OneToOneField(User, models.CASCADE, primary_key=True)
    role = models.TextField()

    @property
    def person(self) -> Person:
        return Person(self.user.username, self.role)


class Token(models.Model):
    account = models.ForeignKey(Account, models.CASCADE, related_name="tokens")
    name = models.TextField()
    digest = models.TextField(unique=True, help_text="SHA-256. The token is random, so no slow hash is needed.")
    created_at = models.DateTimeField(db_default=Now())
    used_at = models.DateTimeField(null=True, help_text="To within a minute.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["account", "name"], name="accounts_token_name")]


class Guesses(models.Model):
    """The passwords tried for one name since the last right one."""

    name = models.TextField(primary_key=True, help_text="A digest: people type passwords into the wrong box.")
    count = models.IntegerField()
    since = models.DateTimeField(db_default=Now(), db_index=True)


class Secret(models.Model):
    """What all the web processes on one database must agree on."""

    name = models.TextField(primary_key=True)
    value = models.TextField()
