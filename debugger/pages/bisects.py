from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger.access import person_of
from debugger.pages.rendering import done, render
from debugger.pages.repeated_forms import once
from debugger.parameters import integer
from debugger.showing import bisect_page, check_form, rules_form
from forkpoint.errors import InvalidError, NotFoundError
from runs.actions.forks import ForkChanges
from runs.bisecting import new_bisects
from runs.bisecting.budget import Budget
from runs.bisecting.progress import Progress
from runs.comparing.comparison import Comparison
from runs.experiments import cancellation, results
from runs.models import Experiment
from runs.queries import runs


@require_POST
def form(request: HttpRequest, key: UUID) -> HttpResponse:
    """Given the dialog's fields, only the part that depends on those."""
    if "forks" not in request.POST:
        last_started = request.session.get(rules_form.LAST_STARTED)
        return render(request, "bisects/form.html", bisect_page.form(runs.get(key), last_started))
    try:
        plan = _plan(request, key)
        return render(request, "bisects/estimate.html", {"budget": plan.budget, "estimate": new_bisects.estimate(plan)})
    except InvalidError as error:  # in place of an estimate that no longer holds
        return render(request, "bisects/estimate.html", {"problem": str(error)})


@require_POST
@once
def start(request: HttpRequest, key: UUID) -> HttpResponse:
    started = new_bisects.start(_plan(request, key))
    request.session[rules_form.LAST_STARTED] = str(started.id)
    return HttpResponseClientRedirect(reverse("bisect", args=[started.id]))


@require_GET
def page(request: HttpRequest, key: UUID) -> HttpResponse:
    return render(request, "bisects/page.html", bisect_page.context(results.get(key, Experiment.BISECT)))


@require_GET
def compare(request: HttpRequest, key: UUID) -> HttpResponse:
    """Opens the deciding step beside a fork that passed."""
    progress = Progress(results.get(key, Experiment.BISECT))
    run, fork = progress.experiment.run, progress.passing_fork
    if not (fork and progress.last_good):
        raise NotFoundError("This search has named no step, or the forks that passed from there have been deleted.")
    row = Comparison(run, fork).row_of(progress.last_good.end)
    query = {"a": run.id, "b": fork.id, **({} if row is None else {"row": row})}
    return HttpResponseRedirect(f"{reverse('compare')}?{urlencode(query)}")


@require_POST
@once
def cancel(request: HttpRequest, key: UUID) -> HttpResponse:
    cancellation.cancel(results.get(key, Experiment.BISECT))
    return done()


@require_POST
@once
def delete(request: HttpRequest, key: UUID) -> HttpResponse:
    experiment = results.get(key, Experiment.BISECT)
    cancellation.delete(experiment)
    return HttpResponseClientRedirect(reverse("run", args=[experiment.run_id]))


def _plan(request: HttpRequest, key: UUID) -> new_bisects.Plan:
    posted = request.POST
    try:
        dollars = float(posted.get("dollars", ""))
    except ValueError:
        raise InvalidError("Give the most dollars that the search may spend, such as 2.50.") from None
    budget = Budget.checked({"forks": integer(posted.get("forks"), 0), "dollars": dollars})
    changes = ForkChanges(who=person_of(request).name, code="today" if "todays-code" in posted else None)
    return new_bisects.Plan(runs.get(key), check_form.read(posted), budget, rules_form.read(posted), changes)
