"""What a fork does with the commands that a step runs."""

import re

from tests.support.product import replace
from tests.support.stored import everything_stored
from tests.support.world import seen, whole, with_result

RUN = "import subprocess; out = subprocess.run(value, capture_output=True, text=True).stdout"


def test_a_new_command_asks_and_always_is_remembered_by_its_program(script, product):
    run = script(RUN, value=["basename", "a/one"])
    assert seen(run) == ["one\n"]
    call = whole(run)
    assert (call["name"], call["result"]["exit_code"], call["result"]["stdout"]) == ("$ basename", 0, "one\n")
    fork = run.fork(1, replace("/value", ["basename", "a/two"])).wait("waiting")
    assert "sees the real folder" in fork.questions()[0]["description"]
    assert seen(fork.decide("approve", always=True)) == ["two\n"]
    assert seen(run.fork(1, replace("/value/1", "a/three"))) == ["three\n"]
    assert seen(with_result(run, 0, replace("/stdout", "edited"))) == ["edited"]


def test_a_shell_is_allowed_only_for_the_whole_command(script):
    run = script(RUN, value=["sh", "-c", "echo one"]).wait("finished")
    assert seen(run.fork(1, replace("/value/2", "echo two")).wait("waiting").decide("approve", always=True)) == [
        "two\n"
    ]
    assert seen(run.fork(1, replace("/value/2", "echo two"))) == ["two\n"]
    run.fork(1, replace("/value/2", "echo two; echo three")).wait("waiting").do("cancel")


def test_a_hold_names_a_program_also_inside_a_shell_and_the_command_can_be_edited(script):
    run = script(RUN, value=["sh", "-c", "true && /usr/bin/dirname a/b"], options={"approve": {"tools": ["dirname"]}})
    assert run.wait("waiting")["warnings"] == []
    assert seen(run.decide("edit", value={"command": ["dirname", "c/d"]})) == ["c\n"]


def test_other_input_is_another_command_and_input_through_a_pipe_asks(script):
    given = "import subprocess; out = subprocess.run(['rev'], input=value, capture_output=True, text=True).stdout"
    piped = "from subprocess import *; out = Popen(['rev'], stdin=PIPE, stdout=PIPE, text=True).communicate(value)[0]"
    run = script(given, piped, value="ab\n")
    assert seen(run) == ["ba\n", "ba\n"]
    assert run.fork(1, replace("/value", "cd")).wait("waiting").questions()[0]["value"]["input"] == "cd"
    fork = run.fork(1).wait("waiting")
    assert "cannot compare its input" in fork.questions()[0]["description"]
    assert seen(fork.decide("reuse")) == ["ba\n", "ba\n"]


def test_a_timeout_happens_again_and_inherited_output_is_in_the_logs(script):
    code = """
import os, subprocess
os.system('echo inherited')
try:
    subprocess.run(['sleep', '60'], timeout=0.3)
except subprocess.TimeoutExpired:
    out = 'late'
"""
    run = script(code)
    for it in (run, run.wait("finished").fork(1)):
        assert seen(it) == ["late"] and it.logs() == "inherited\n"
    assert [call["source"] for call in it.calls()] == ["recorded"] * 2


def test_a_commands_credentials_are_not_stored(script, product):
    code = """
import os, subprocess
secret = value[::-1]
subprocess.run(['true', '--password', secret + 'A', f'--api-key={secret}B', '-u', f'me:{secret}C'],
               env={**os.environ, 'DB_PASS': secret + 'D'})
os.system(f'SHOP_TOKEN={secret}E true -H "Authorization: Token {secret}F" "http://shop/?access_token={secret}G"')
"""
    secret = "s3cretOfACommand77"
    run = script(code, value=secret[::-1]).wait("finished")
    assert [it["source"] for it in run.fork(1).wait("finished").calls()] == ["recorded"] * 2
    assert secret.encode() not in everything_stored(product)
    exported = product.send("GET", f"{run.path}/export?format=json").text
    assert "[secret password]" in exported and not re.search(r"\[secret [^]]* #", exported)


def test_a_command_that_succeeded_after_one_answer_does_not_fail_again_after_the_next(script, tmp_path):
    code = "import subprocess; out = subprocess.run(['test', '-e', value]).returncode; interrupt('a'); interrupt('b')"
    run = script(code, value=str(tmp_path / "mended")).wait("waiting")
    (tmp_path / "mended").touch()
    assert seen(run.answer("yes").wait("waiting").answer("yes")) == [0]
