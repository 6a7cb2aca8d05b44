import pytest

from forkpoint.guest import program_name

WORKER = ["/env/bin/python", "-c", "from multiprocessing.spawn import spawn_main", "--multiprocessing-fork"]


@pytest.mark.parametrize(
    ("whole", "own", "name"),
    [
        (["/env/bin/python", "app.py", "--password", "x"], ["app.py", "--password", "x"], "python app.py"),
        (["python", "-m", "uvicorn", "app:app"], ["/env/uvicorn/__main__.py", "app:app"], "python -m uvicorn app:app"),
        (["python", "-u", "app.py", "--password", "x"], ["app.py"], "python -u app.py"),
        (["python", "-c", "login('x')"], ["-c"], "python -c"),
        (WORKER, ["/env/bin/langgraph", "dev", "--port", "1"], "langgraph dev"),
    ],
)
def test_a_program_is_named_by_its_words_before_any_option(whole, own, name):
    assert program_name.of(whole, own) == name
