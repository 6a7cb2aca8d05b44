"""The namespaces decide who may: see `rules`."""

from django.urls import include, path

from debugger.accounts import pages

_OWN = [path("account/", pages.account, name="page"), path("sign-out/", pages.sign_out, name="sign_out")]
_OWNERS = [path("people/", pages.everyone, name="page")]

urlpatterns = [
    path("sign-in/", pages.sign_in, name="sign_in"),
    path("", include((_OWN, "account"))),
    path("", include((_OWNERS, "people"))),
]
