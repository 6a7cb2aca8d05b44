from dataclasses import replace
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger.access import person_of
from debugger.pages import forks
from debugger.pages.rendering import done, render
from debugger.pages.repeated_forms import once
from debugger.showing import experiment_form, experiment_page, rules_form
from forkpoint.errors import InvalidError
from runs.experiments import cancellation, comparisons, results
from runs.queries import runs


@require_POST
def form(request: HttpRequest, key: UUID) -> HttpResponse:
    """Given the fork panel's fields. With the dialog's too, only the part that depends on those."""
    run = runs.get(key)
    number, changes = forks.read(request.POST, run)
    if "n" not in request.POST:
        last_started = request.session.get(rules_form.LAST_STARTED)
        return render(request, "experiments/form.html", experiment_form.context(run, number, changes, last_started))
    try:
        plan = experiment_form.read(request.POST, run, number, changes)
        return render(request, "experiments/plan.html", experiment_form.plan_context(plan))
    except InvalidError as error:  # in place of an estimate that no longer holds
        return render(request, "experiments/plan.html", {"problem": str(error)})


@require_POST
@once
def start(request: HttpRequest, key: UUID) -> HttpResponse:
    run = runs.get(key)
    number, changes = forks.read(request.POST, run)
    plan = experiment_form.read(request.POST, run, number, replace(changes, who=person_of(request).name))
    experiment = comparisons.start(plan, "despite_error" in request.POST)
    request.session[rules_form.LAST_STARTED] = str(experiment.id)
    return HttpResponseClientRedirect(reverse("experiment", args=[experiment.id]))


@require_GET
def page(request: HttpRequest, key: UUID) -> HttpResponse:
    return render(request, "experiments/page.html", experiment_page.context(results.get(key)))


@require_POST
@once
def cancel(request: HttpRequest, key: UUID) -> HttpResponse:
    cancellation.cancel(results.get(key))
    return done()


@require_POST
@once
def delete(request: HttpRequest, key: UUID) -> HttpResponse:
    experiment = results.get(key)
    cancellation.delete(experiment)
    back = reverse("runs") if experiment.run.is_deleted else reverse("run", args=[experiment.run_id])
    return HttpResponseClientRedirect(back)
