"""The routes behind a run's timeline and its fork panel."""

from django.urls import path

from debugger.pages import forks, outlines, timeline

urlpatterns = [
    path("runs/<uuid:key>/outline/", outlines.download, name="outline"),
    path("runs/<uuid:key>/rows/", timeline.rows, name="rows"),
    path("runs/<uuid:key>/waterfall/", timeline.waterfall, name="waterfall"),
    path("runs/<uuid:key>/preview/", forks.preview, name="preview"),
    path("runs/<uuid:key>/fork/", forks.start, name="fork"),
]
