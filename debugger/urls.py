from django.urls import include, path, re_path

from debugger import health
from debugger.api import routes
from debugger.pages import (
    agents,
    approvals,
    compare,
    errors,
    experiments,
    exports,
    finding,
    forks,
    listing,
    run,
    values,
)

urlpatterns = [
    path("", listing.page, name="runs"),
    path("runs/", listing.page),
    path("agents/", agents.page, name="agents"),
    path("agents/start/", agents.start, name="start"),
    path("agents/reload/", agents.reload, name="reload"),
    path("runs/<uuid:key>/", run.page, name="run"),
    path("runs/<uuid:key>/rows/", run.rows, name="rows"),
    path("runs/<uuid:key>/inspector/", run.inspector, name="inspector"),
    path("runs/<uuid:key>/breakpoint/", run.toggle_breakpoint, name="breakpoint"),
    path("runs/<uuid:key>/break-when/", finding.break_when, name="break-when"),
    path("runs/<uuid:key>/find/", finding.find),
    path("runs/<uuid:key>/blame/", finding.changes, name="blame"),
    path("runs/<uuid:key>/name/", finding.rename, name="rename"),
    path("runs/<uuid:key>/note/", finding.write_note, name="note"),
    path("runs/<uuid:key>/continue/", run.take_another_turn, name="continue"),
    path("runs/<uuid:key>/export/", exports.download, name="export-run"),
    path("runs/<uuid:key>/delete/", run.delete, name="delete"),
    path("runs/<uuid:key>/steer/<slug:verb>/", run.steer, name="steer"),
    path("runs/<uuid:key>/preview/", forks.preview, name="preview"),
    path("runs/<uuid:key>/fork/", forks.start, name="fork"),
    path("runs/<uuid:key>/experiment/", experiments.start, name="start-experiment"),
    path("runs/<uuid:key>/experiment/form/", experiments.form, name="plan-experiment"),
    path("experiments/<uuid:key>/", experiments.page, name="experiment"),
    path("experiments/<uuid:key>/cancel/", experiments.cancel, name="cancel-experiment"),
    path("experiments/<uuid:key>/delete/", experiments.delete, name="delete-experiment"),
    path("compare/", compare.page, name="compare"),
    path("compare/rows/", compare.rows, name="compare-rows"),
    path("compare/detail/", compare.detail, name="compare-detail"),
    path("approvals/", approvals.page, name="approvals"),
    path("approvals/audit/", approvals.audit, name="audit"),
    path("approvals/audit/export/", approvals.export, name="export-audit"),
    path("approvals/<uuid:key>/", approvals.one, name="decide"),
    path("approvals/<uuid:key>/form/", approvals.form, name="decision-form"),
    path("approvals/<uuid:key>/fork/", approvals.fork, name="decide-again"),
    path("values/", values.parts, name="parts"),
    path("values/text/", values.text, name="text"),
    path("", include("debugger.accounts.urls")),
    path("healthz", health.healthz),
    path("api/v1/", routes.api.urls),
    re_path("^api/", routes.no_such_route),
]
handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
