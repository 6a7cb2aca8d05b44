"""`forkpoint replay` on every shape of agent."""

from tests.support.commands import replay
from tests.support.fork_contract import SHAPES, marking, recorded, to_the_end

WITNESS = """
create table witness (name text);
create function witness() returns trigger language plpgsql as
$$ begin insert into witness values (new.name); return null; end $$;
create trigger witness after insert on runs_call for each row when (new.source = 'live') execute function witness();
"""


def test_every_shape_and_a_fork_of_it_replay_with_no_live_call_and_no_difference(product, tmp_path):
    runs = {}
    for agent, shape in SHAPES:
        parent = runs[shape] = recorded(product, agent, shape)
        if (deepest := max(parent.checkpoints(), key=lambda row: len(row["scope"])))["scope"]:
            edit = marking(parent.checkpoint(deepest["number"]))
            runs[f"fork of {shape}"] = to_the_end(parent.fork(deepest["number"], edit), may_act=True)
    product.sql(WITNESS)
    first, *others = runs.values()
    code, report = replay(first, product.data, *(run.id for run in others))
    live = product.sql("select name from witness")
    product.sql("drop function witness cascade")
    product.sql("drop table witness")  # one transaction with both tables' locks could deadlock with the server
    for name, run in runs.items():
        report = report.replace(run.id, name)
    assert code == 0 and report.count("The same") == len(runs), report
    assert set(live) == {("delegate",)}  # entered, for the graph inside it
