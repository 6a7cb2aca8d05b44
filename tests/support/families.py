"""Reads what the family on a run's page says of a fork."""

import html
import re


def described(product, fork):
    """Its name, and how its outcome differs."""
    with product.signed_in() as pages:
        member = re.search(rf'id="member-{fork.id}".*?</div>', pages.get(f"{fork.path}/").text, re.S)[0]
    name, ending = re.search(r"<a .*?>(.*?)</a>", member, re.S), re.search(r'class="ending.*?>(.*?)<span', member)
    return tuple(" ".join(html.unescape(re.sub("<.*?>", "", it[1] if it else "")).split()) for it in (name, ending))
