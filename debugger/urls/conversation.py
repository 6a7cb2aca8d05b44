"""The routes behind a run's conversation."""

from django.urls import path

from debugger.pages import run

urlpatterns = [
    path("runs/<uuid:key>/continue/", run.take_another_turn, name="continue"),
]
