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
from debugger.parameters import integer
from debugger.showing import experiment_page
from forkpoint.errors import InvalidError
from runs.experiments import cancellation, comparisons, results
from runs.queries import runs


@require_POST
def form(request: HttpRequest, key: UUID) -> HttpResponse:
    """Given the fork panel's fields. With `n` too, only the part that depends on it."""
    run, is_open = runs.get(key), "n" in request.POST
    size = _size(request) if is_open else experiment_page.USUAL_SIZE
    context = experiment_page.form(run, *forks.read(request.POST, run), size, request.POST)
    return render(request, "experiments/plan.html" if is_open else "experiments/form.html", context)


@require_POST
@once
def start(request: HttpRequest, key: UUID) -> HttpResponse:
    run = runs.get(key)
    number, changes = forks.read(request.POST, run)
    changes = replace(changes, who=person_of(request).name)
    experiment = comparisons.start(
        run, number, changes, _size(request), request.POST.get("check"), "despite_error" in request.POST
    )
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


def _size(request: HttpRequest) -> int:
    if (size := integer(request.POST.get("n"), -1)) < 0:
        raise InvalidError(f"Give the number of forks on each side, from 1 to {comparisons.LARGEST}.")
    return size
