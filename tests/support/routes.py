"""Run as a module, it prints an address for each route and socket in the URL configuration."""

import json
import os
import re
import uuid

import django
from django.urls import URLResolver, get_resolver

SAMPLES = {"uuid": str(uuid.UUID(int=1))}


def addresses(patterns, prefix="/"):
    for entry in patterns:
        path = prefix + re.sub(r"<(?:(\w+):)?\w+>", lambda part: SAMPLES.get(part[1], "0"), str(entry.pattern))
        path = path.replace("^", "")
        yield from addresses(entry.url_patterns, path) if isinstance(entry, URLResolver) else [path]


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "debugger.settings"
    django.setup()
    from debugger.asgi import SOCKETS

    routes = sorted(set(addresses(get_resolver().url_patterns)))
    for route in routes:
        get_resolver().resolve(route)  # a new kind of pattern needs a sample
    print(json.dumps({"routes": routes, "sockets": list(addresses(SOCKETS))}))
