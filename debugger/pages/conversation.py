"""What a run's conversation loads on demand."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET

from debugger.pages.rendering import render
from debugger.pages.values import editable
from debugger.parameters import checkpoint_number, integer
from debugger.showing import value_tree
from debugger.showing.conversation import attachments, origins, transcript, versions
from debugger.showing.conversation.messages import text_of
from debugger.showing.conversation.scopes import Scopes
from runs.queries import runs, values


@require_GET
def earlier(request: HttpRequest, key: UUID) -> HttpResponse:
    query = request.GET
    page = transcript.before(Scopes(runs.get(key)), checkpoint_number(query.get("at")), integer(query.get("stop"), 0))
    return render(request, "conversation/page.html", {"conversation": page})


@require_GET
def edit(request: HttpRequest, key: UUID) -> HttpResponse:
    """Where a fork that edits a message starts, and what its editor starts with."""
    query = request.GET
    number, index, part = (
        checkpoint_number(query.get("at")),
        integer(query.get("index"), 0),
        integer(query.get("part"), 0),
    )
    place = origins.to_edit(Scopes(runs.get(key)), number, index, query.get("role", ""), part)
    draft = {"op": "replace", "place": place.path, **editable(values.read(place.value.text))}
    return JsonResponse({"at": place.checkpoint, "index": place.index, "drafts": [draft]})


@require_GET
def retry(request: HttpRequest, key: UUID) -> HttpResponse:
    """Where a fork that asks the model again starts."""
    number, index = checkpoint_number(request.GET.get("at")), integer(request.GET.get("index"), 0)
    return JsonResponse({"at": origins.to_retry(Scopes(runs.get(key)), number, index), "drafts": []})


@require_GET
def system_prompt(request: HttpRequest, key: UUID) -> HttpResponse:
    call = origins.to_reword(Scopes(runs.get(key)), checkpoint_number(request.GET.get("at")))
    return redirect("prompt", key, call.pk)


@require_GET
def other_versions(request: HttpRequest, key: UUID) -> HttpResponse:
    return JsonResponse({"items": versions.of(runs.get(key))})


@require_GET
def attachment(request: HttpRequest) -> HttpResponse:
    """Only an image that cannot hold a script is shown. Anything else is a download."""
    data = attachments.decoded(text_of(value_tree.from_token(request.GET.get("value", ""), values.reader())))
    kind = attachments.media_type(data) or "application/octet-stream"
    response = HttpResponse(data, content_type=kind)
    if not kind.startswith("image/"):
        response["Content-Disposition"] = str(content_disposition_header(True, ""))
    return response
