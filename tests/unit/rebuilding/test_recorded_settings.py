from dataclasses import dataclass, field

from forkpoint.rebuilding import settings


@dataclass(frozen=True)
class Context:
    user: str
    roles: tuple = ()
    others: list = field(default_factory=list)


def test_an_edited_field_keeps_the_objects_around_it():
    recorded = Context("ann", ("admin",), [client := object()])
    shown = settings.Shown(recorded)
    assert shown.json == {"user": "ann", "roles": ["admin"], "others": [{"$recorded": "object"}]} and not shown.is_exact
    edited = settings.resolved({**shown.json, "user": "bob"}, recorded, "context", [])
    assert edited == Context("bob", ("admin",), [client])


def test_objects_that_all_refer_to_each_other_are_cut_short():
    team = [Context(str(at)) for at in range(30)]
    for member in team:
        member.others.extend(team)
    assert len(str(settings.Shown(team).json)) < 200_000
