from __future__ import annotations

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger import access
from debugger.api.approvals import export_decisions
from debugger.pages.rendering import render
from debugger.parameters import integer
from debugger.showing import approval_forms, inbox
from debugger.showing.cards import Card
from runs.actions import deciding, forking
from runs.actions.answers import NO_VALUE, Choice
from runs.models import Approval
from runs.queries import approvals, runs

DECISIONS_PER_PAGE = 100
_FIELDS = {"edit": approval_forms.edit_fields, "respond": approval_forms.response_fields}


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    context = inbox.context(access.person_of(request), request.GET)
    return render(
        request,
        "approvals/page.html",
        {**context, "since": timezone.now().isoformat(), "forks": "forks" in request.GET},
    )


@require_http_methods(["GET", "POST"])
def one(request: HttpRequest, key: UUID) -> HttpResponse:
    approval = approvals.get(key)
    if request.method == "GET":
        return render(request, "approvals/one.html", {"cards": [Card(approval)], "approval": approval})
    person, always = access.person_of(request), "always" in request.POST
    decision = "approve" if always else request.POST.get("decision", "")
    choice = Choice(decision, _value(approval, decision, request), request.POST.get("reason", "").strip(), always)
    deciding.decide(approval, choice, person.name, person.may_develop)
    return render(request, "approvals/outcome.html", {"card": Card(approval), "approval": approval})


@require_GET
def form(request: HttpRequest, key: UUID) -> HttpResponse:
    """The form for one decision or, with none named, the buttons again."""
    approval, decision = approvals.get(key), request.GET.get("decision", "")
    context = {"approval": approval, "card": Card(approval), "decision": decision}
    if decision not in approval.allows:
        return render(request, "approvals/choices.html", context)
    fields = _FIELDS[decision](approval) if decision in _FIELDS else []
    return render(request, "approvals/form.html", {**context, "fields": fields})


@require_POST
def fork(request: HttpRequest, key: UUID) -> HttpResponse:
    """From the checkpoint before it, so that the fork asks again."""
    approval = approvals.get(key)
    made = forking.fork(
        runs.get(approval.run_id), approval.checkpoint, forking.Changes(who=access.person_of(request).name)
    )
    return HttpResponseClientRedirect(reverse("run", args=[made.id]))


@require_GET
def audit(request: HttpRequest) -> HttpResponse:
    trail, before = approvals.trail().reverse(), integer(request.GET.get("before"), 0)
    rows = approvals.abridged((trail.filter(id__lt=before) if before else trail)[: DECISIONS_PER_PAGE + 1])
    older = rows[-2].pk if len(rows) > DECISIONS_PER_PAGE else None
    present = set(runs.visible().filter(pk__in=[row.run for row in rows]).values_list("id", flat=True))
    return render(request, "approvals/audit.html", {"rows": rows[:DECISIONS_PER_PAGE], "older": older, "runs": present})


@require_GET
def export(request: HttpRequest) -> HttpResponseBase:
    return export_decisions(request)


def _value(approval: Approval, decision: str, request: HttpRequest) -> Any:
    if decision not in _FIELDS or approval.status != "pending":
        return NO_VALUE
    if "yes-or-no" in request.POST:
        return request.POST["yes-or-no"] == "yes"
    return approval_forms.read(_FIELDS[decision](approval), request.POST)
