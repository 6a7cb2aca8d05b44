from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from debugger.pages.rendering import done, render
from debugger.parameters import integer
from debugger.showing import rules_form
from forkpoint.store.call_rules import NEAREST
from forkpoint.store.run_file.reading import RunFileText
from forkpoint.store.run_file.records import TestPlan
from runs.experiments import comparison_results, results
from runs.models import Run
from runs.queries import runs, timeline
from runs.run_files import loading, saved_tests

MOST_RULES = 30


@require_POST
def load(request: HttpRequest) -> HttpResponse:
    """The body is the file."""
    loaded = loading.load(RunFileText(request.GET.get("name", "The file")[:200], request.body), is_trusted=False)
    at = "" if loaded.opens_at is None else f"?at={loaded.opens_at}"
    return JsonResponse({"address": reverse("run", args=[loaded.run.id]) + at})


@require_POST
def trust(request: HttpRequest, key: UUID) -> HttpResponse:
    loading.trust(runs.get(key))
    return done()


@require_http_methods(["GET", "POST"])
def run_as_test(request: HttpRequest, key: UUID) -> HttpResponse:
    run = runs.get(key)
    if request.method == "GET":
        return _form(request, run)
    saved = saved_tests.of_run(run, request.POST.get("name", ""), _plan(request.POST))
    return render(request, "saved_tests/saved.html", {"saved": saved})


@require_http_methods(["GET", "POST"])
def experiment_as_test(request: HttpRequest, key: UUID) -> HttpResponse:
    experiment = results.get(key)
    if request.method == "GET":
        starts = comparison_results.of(experiment).by_run
        is_editable = not starts[1:] and isinstance(starts[0].check, str)
        about = {
            "starts": [it for it in starts if it.run],
            "check": " ".join(starts[0].check.splitlines()) if is_editable else "",
            "rules": rules_form.in_words(saved_tests.rules_for_a_test(experiment), is_for_a_test=True),
            "notes": saved_tests.differences_from(experiment),
        }
        return _form(request, experiment.run, experiment=about)
    saved = saved_tests.of_experiment(experiment, request.POST.get("name", ""), _plan(request.POST, "behaviour"))
    return render(request, "saved_tests/saved.html", {"saved": saved})


def _form(request: HttpRequest, run: Run, experiment: dict[str, Any] | None = None) -> HttpResponse:
    called = timeline.calls(run).filter(kind="tool").order_by("name").values_list("name", flat=True).distinct()
    context = {
        "name": saved_tests.suggested_name(run),
        "experiment": experiment,
        "tools": called[:MOST_RULES],
        "is_fork": run.parent_id,
        "overrides_note": saved_tests.OVERRIDES_STAY if run.overrides else "",
        "checks": experiment["check"] if experiment else "\n".join(saved_tests.suggested_checks(run)),
    }
    return render(request, "saved_tests/form.html", {**context, "address": request.path})


def _plan(posted: QueryDict, strength: str = "") -> TestPlan:
    if (strength or posted.get("strength")) != "behaviour":
        return saved_tests.plan_of("exact")
    tries, must_pass = (integer(posted.get(name), 0) for name in ("tries", "must_pass"))
    rules = dict(zip(posted.getlist("tool"), posted.getlist("rule"), strict=False))
    return saved_tests.plan_of(
        "behaviour",
        tries,
        must_pass,
        checks=[line.strip() for line in posted.get("checks", "").splitlines() if line.strip()],
        unrecorded={name: rule for name, rule in rules.items() if rule != NEAREST},
    )
