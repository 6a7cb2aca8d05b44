"""What counts as a secret, and what may be put back in its place."""

import json
import re

import pytest

from forkpoint.errors import MissingSecretError
from forkpoint.masking import Secrets, sealed_text
from forkpoint.masking.growing_text import GrowingText
from forkpoint.masking.keys import Key
from forkpoint.masking.restorer import SecretRestorer

OURS, THEIRS = Key(b"ours"), Key(b"theirs")
RANDOM = "q7Zr2LmX9vKd4TbN8wYs"
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM * 3}\n{RANDOM * 2}==\n-----END RSA PRIVATE KEY-----"
# Spelt in pieces, so that no scanner takes them for real ones.
IN_ANY_TEXT = {
    "Authorization: Bearer {}": "sk-" + f"proj-{RANDOM}_{RANDOM}",
    "'x-api-key': '{}'": "sk-" + f"ant-api03-{RANDOM}",
    r"line\n{}": "ghp" + f"_{RANDOM}{RANDOM}",
    "?key={}&q=1": "AI" + f"za{(RANDOM * 2)[:35]}",
    "Bearer {}.": RANDOM,
    "cookie={};": f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    "Server=db;User Id=sa;Password={};": "swordfish",
    "host=db user=app password={} port=5432": "s3cr3t",
    "AccountName=a;AccountKey={};EndpointSuffix=core": f"{RANDOM}/+==",
    "redis://:{}@cache:6379": "p@ss-w0rd",
    "https://{}@o1.ingest.sentry.example/7": "0123456789abcdef" * 2,
    "https://hooks.slack" + ".com/services/{}": f"T01/B02/{RANDOM}",
    "key:\n{}\nnext": PEM,
}


def knowing(keys=(OURS,), **variables):
    secrets = Secrets(keys)
    for name, value in variables.items():
        secrets.learn_variable(name, value)
    return secrets


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "{}") for name in ("PGPASSWORD", "GITHUB_PAT", "STRIPE_SK", "DB_PASS", "SMTP_PWD", "MYSQL_PWD")),
        ("OPENAI_API_KEYS", "first-0123456789,{}"),
        ("OPENAI_API_KEYS", '["{}", "other-0123456789"]'),
        ("SENTRY_DSN", "https://{}@o1.ingest.sentry.example/7"),
        ("SQL", "Password={}"),
        ("STORAGE", "AccountName=a;AccountKey={}"),
        ("WAREHOUSE", "postgresql+psycopg://app:{}@db/app"),
        ("AUTHORIZATION", "Bearer {}"),
    ],
)
def test_a_variables_secret_is_masked_alone_and_within_its_value(name, value):
    secrets = knowing(**{name: value.format(RANDOM)})
    for text in (f"it is {RANDOM}, yes", value.format(RANDOM)):
        parts = secrets.split(text)
        assert RANDOM not in json.dumps(parts) and f"[secret {name}" in secrets.mask(text)
        assert SecretRestorer(knowing(**{name: value.format(RANDOM)})).join(parts) == text


def test_a_webhooks_whole_address_is_secret():
    address = f"https://chat.example/hooks/{RANDOM}"
    assert knowing(SLACK_WEBHOOK_URL=address).mask(f"POST {address}") == "POST [secret SLACK_WEBHOOK_URL]"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/no/such/folder"),
        ("MAX_TOKENS", "100000000"),
        ("DATABASE_DSN", "postgresql://db.example/app"),
        ("OPENAI_BASE_URL", "https://api.example/v1"),
        ("BYPASS", "the-cache-0123456789"),
        ("SORT_KEY", "created_at"),
    ],
)
def test_other_variables_are_left_alone(name, value):
    assert knowing(**{name: value}).split(f"it is {value}") is None


@pytest.mark.parametrize("place", IN_ANY_TEXT)
def test_a_credential_is_known_by_its_form_and_comes_back_only_with_the_key(place):
    secret = IN_ANY_TEXT[place]
    text = place.format(secret)
    parts = knowing().split(text)
    assert parts[::2] == place.split("{}") and secret not in json.dumps(parts)
    assert SecretRestorer(knowing()).join(parts) == text
    with pytest.raises(MissingSecretError, match="FORKPOINT_SECRET_KEY"):
        SecretRestorer(knowing([THEIRS])).join(parts)


@pytest.mark.parametrize("place", IN_ANY_TEXT)
def test_printed_a_letter_at_a_time_it_is_masked_all_the_same(place):
    text, stored, waiting = GrowingText(knowing()), "", ""
    for letter in place.format(IN_ANY_TEXT[place]) + "\n":
        waiting += letter
        end = text.settled(waiting)
        stored, waiting = stored + text.masked(waiting[:end]), waiting[end:]
    before, after = map(re.escape, place.split("{}"))
    assert re.fullmatch(rf"{before}-*\[secret \w+ #\w+\]{after}\n", stored + text.masked(waiting))


@pytest.mark.parametrize(
    "text",
    [
        "the risk-assessment-for-2024-and-beyond is a task-0123456789abcdefgh",
        "pip install sk-learn-compatible-estimators; hf_hub_download(repo)",
        "Bearer YOUR_API_KEY_GOES_HERE, or Basic Authentication",
        "connect(host=host, user=user, password=password)",
        "postgresql://user:${PASSWORD}@db, postgresql://user:password@db and http://localhost:80?to=a@b.example",
    ],
)
def test_what_only_resembles_a_credential_stays(text):
    assert knowing().split(text) is None


def test_an_ordinary_word_is_a_secret_only_where_a_password_stands():
    secrets = knowing(DATABASE_URL="postgresql://app:password@db/app", DB_PASS="hunter")
    assert secrets.split("I forgot my password, said the hunter") is None and secrets.split("password") is None
    assert secrets.mask("postgresql://app:password@db/app") == "postgresql://app:[secret DATABASE_URL]@db/app"
    assert secrets.mask("{'DB_PASS': 'hunter'}") == "{'DB_PASS': '[secret DB_PASS]'}"
    assert secrets.split("hunter", "password") == ["", "DB_PASS", ""] and secrets.split("hunter", "job") is None


def test_only_a_whole_credential_takes_todays_value():
    then = knowing(A_TOKEN="first-0123456789", URL="mysql://app:first-pass@db")
    today = SecretRestorer(knowing(A_TOKEN="later-0123456789", URL="mysql://app:later-pass@db"))
    for whole in ("first-0123456789", "Bearer first-0123456789", "mysql://app:first-pass@db", "first-pass"):
        assert today.join(then.split(whole)) == whole.replace("first", "later")
    for text in ("say first-0123456789", "I forgot my first-pass"):
        with pytest.raises(MissingSecretError, match="has changed"):
            today.join(then.split(text))
    with pytest.raises(MissingSecretError, match="not set now"):
        SecretRestorer(knowing()).join(then.split("first-pass"))
    renamed = SecretRestorer(knowing(OLD_TOKEN="first-0123456789"))
    assert renamed.join(then.split("say first-0123456789")) == "say first-0123456789"


def test_a_password_that_format_1_took_out_of_a_text_is_not_guessed():
    today = SecretRestorer(knowing(URL="mysql://app:later-pass@db", A_TOKEN="later-0123456789"))
    with pytest.raises(MissingSecretError, match="cannot tell"):
        today.join(["I forgot my ", "URL", ""])
    assert today.join(["key ", "A_TOKEN", "."]) == "key later-0123456789."


def test_a_fingerprint_depends_on_the_key():
    first, second = (knowing([key], A_TOKEN=RANDOM).split(f"a {RANDOM}")[1][1] for key in (OURS, THEIRS))
    assert first.split(".")[2] != second.split(".")[2]


def test_typed_text_is_sealed_once_and_opens_as_it_was_typed():
    key = IN_ANY_TEXT["Authorization: Bearer {}"]
    data = {"password": "abc", "token": "the", "cache_key": "reports/2024/summary.pdf", key: [f"use {key}\0\ud800"]}
    secrets = knowing()
    sealed_text.learn(secrets, "input", data)
    stored = sealed_text.sealed(secrets, data)
    assert key not in json.dumps(stored) and sealed_text.shown(stored)["password"].startswith(
        "[secret input.password #"
    )
    assert (stored["token"], stored["cache_key"]) == (data["token"], data["cache_key"])
    assert (
        sealed_text.sealed(secrets, stored) == stored and sealed_text.unsealed(stored, knowing([THEIRS, OURS])) == data
    )


def test_text_cannot_pose_as_a_stored_secret():
    secrets = knowing(A_TOKEN=RANDOM)
    assert (
        secrets.split("[secret A_TOKEN]") is None
        and sealed_text.unsealed("[secret A_TOKEN]", secrets) == "[secret A_TOKEN]"
    )
    with pytest.raises(MissingSecretError, match="damaged"):
        sealed_text.unsealed(f"[secret A_TOKEN sealed:{OURS.proof(RANDOM)}.00ff]", secrets)


def test_a_text_that_was_plain_is_masked_once_its_secret_is_learnt():
    secrets, text = knowing(), f"use {RANDOM} here"
    assert secrets.mask(text) == secrets.mask(text) == text
    secrets.learn_variable("SHOP_API_KEY", RANDOM)
    assert RANDOM not in secrets.mask(text)
