"""The routes behind a run's conversation."""

from django.urls import path

from debugger.pages import conversation, run

urlpatterns = [
    path("runs/<uuid:key>/continue/", run.take_another_turn, name="continue"),
    path("runs/<uuid:key>/messages/", conversation.earlier, name="earlier-messages"),
    path("runs/<uuid:key>/messages/edit/", conversation.edit),
    path("runs/<uuid:key>/messages/retry/", conversation.retry),
    path("runs/<uuid:key>/messages/system/", conversation.system_prompt, name="system-prompt"),
    path("runs/<uuid:key>/messages/versions/", conversation.other_versions),
    path("values/attachment/", conversation.attachment, name="attachment"),
]
