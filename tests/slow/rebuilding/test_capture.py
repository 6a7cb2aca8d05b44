import json
import subprocess
import sys

from tests.support.product import AGENTS, environment


def test_a_recipe_has_no_secret_or_connection_and_nothing_is_kept_alive(tmp_path):
    command = [sys.executable, AGENTS / "programs/guest.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    seen = json.loads(done.stdout)
    assert "guest.py" in seen["recipe"] and "X-Team" in seen["recipe"]
    for private in ("known-form-7f3a9c", "hunter2", "real.db", str(AGENTS), str(tmp_path)):
        assert private not in seen["recipe"]
    assert "X-Team" not in seen["with_own_client"]  # the model is lost, not made without its client
    assert (seen["keeps_arguments"], seen["notes"], seen["has_drawn"]) == (False, 0, False)
    assert (seen["ids_drawn"], seen["files_warned_of"]) == (0, [str(command[1])])
