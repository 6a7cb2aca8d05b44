"""Starting an experiment, and waiting for it."""

from tests.support.product import until

ONE_CALL = 0.00018
SAID = "output.messages[size(output.messages) - 1].content"


def drawn(product, **config):
    return product.finished("comparing", {"models": ["gpt-4o-mini"]}, config=config)


def asked(product, tmp_path, text, **options):
    config = {"kind": "rewording", "sent": str(tmp_path / "sent")}
    return product.start("comparing", {"messages": [["user", text]]}, config=config, **options).rest()


def start(run, n, *edits, check="output.score >= 1", at=2, expect=201, route="experiment", **options):
    body = {"n": n, "check": check, "edits": edits, **options}
    return run.product.ask("POST", f"{run.path}/checkpoints/{at}/{route}", body, expect)


def when(product, started, condition=lambda found: found["status"] != "running"):
    return until(lambda: condition(found := product.ask("GET", f"/experiments/{started['id']}")) and found)


def outcomes(side):
    return [fork["outcome"] for fork in side["forks"]]
