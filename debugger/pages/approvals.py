from __future__ import annotations

from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger import access
from debugger.api.approvals import export_decisions
from debugger.pages.rendering import done_in, render
from debugger.pages.repeated_forms import once
from debugger.parameters import integer
from debugger.showing import approval_forms, inbox
from debugger.showing.cards import Card
from runs.actions import continuations, forks
from runs.actions.answers import NO_VALUE, Choice
from runs.models import Approval
from runs.queries import approvals, runs

DECISIONS_PER_PAGE = 100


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
    if "HX-Redirect" in (decided := _decide(request, approval)):
        return decided
    approval.refresh_from_db(fields=["status", "decision", "answer", "reason", "decided_by", "decided_at"])
    return render(request, "approvals/outcome.html", {"card": Card(approval), "approval": approval})


@require_http_methods(["GET", "POST"])
def form(request: HttpRequest, key: UUID) -> HttpResponse:
    """The form for one decision, a new item for one of its lists or, with no decision named, the buttons again.

    Given the filled form, it says what that would send, and decides nothing.
    """
    approval, decision = approvals.get(key), (request.POST or request.GET).get("decision", "")
    context = {"approval": approval, "card": Card(approval), "decision": decision}
    if decision not in approval.allows or not approval.run.is_trusted:
        return render(request, "approvals/choices.html", context)
    typed = (
        approval_forms.ApprovalForm(approval, decision, request.POST)
        if decision in approval_forms.WITH_A_VALUE
        else None
    )
    if typed and request.method == "POST":
        return render(request, "approvals/sending.html", {"form": typed})
    if typed and "item" in request.GET:
        return render(request, "approvals/item.html", {"field": typed.with_item(request.GET["item"])})
    return render(request, "approvals/form.html", {**context, "form": typed})


@require_POST
@once
def fork(request: HttpRequest, key: UUID) -> HttpResponse:
    """From the checkpoint before it, so that the fork asks again."""
    approval = approvals.get(key)
    made = forks.fork(
        runs.get(approval.run_id), approval.checkpoint, forks.ForkChanges(who=access.person_of(request).name)
    )
    return HttpResponseClientRedirect(reverse("run", args=[made.id]))


@require_GET
def audit(request: HttpRequest) -> HttpResponse:
    trail, before = approvals.trail().reverse(), integer(request.GET.get("before"), 0)
    rows = approvals.listed((trail.filter(id__lt=before) if before else trail)[: DECISIONS_PER_PAGE + 1])
    older = rows[-2].pk if len(rows) > DECISIONS_PER_PAGE else None
    present = set(runs.visible().filter(pk__in=[row.run for row in rows]).values_list("id", flat=True))
    return render(request, "approvals/audit.html", {"rows": rows[:DECISIONS_PER_PAGE], "older": older, "runs": present})


@require_GET
def past(request: HttpRequest, key: UUID) -> HttpResponse:
    row = approvals.past(key)
    present = set(runs.visible().filter(pk=row.run).values_list("id", flat=True))
    return render(request, "approvals/audit.html", {"rows": [row], "runs": present, "is_whole": True})


@require_GET
def export(request: HttpRequest) -> HttpResponseBase:
    return export_decisions(request)


@once
def _decide(request: HttpRequest, approval: Approval) -> HttpResponse:
    person, always = access.person_of(request), "always" in request.POST
    if approval.status == "pending":
        forks.check_trust(approval.run)  # before its schema is applied
    decision = "approve" if always else request.POST.get("decision", "")
    has_value = decision in approval_forms.WITH_A_VALUE and decision in approval.allows and approval.status == "pending"
    value = approval_forms.ApprovalForm(approval, decision, request.POST).value() if has_value else NO_VALUE
    choice = Choice(decision, value, request.POST.get("reason", "").strip(), always)
    return done_in(continuations.decide(approval, choice, person.name, person.may_develop).run_id, approval.run_id)
