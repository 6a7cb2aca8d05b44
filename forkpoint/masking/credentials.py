"""Takes the credentials out of a request or a command, by the names of its headers, fields and flags."""

from __future__ import annotations

import functools
import re
from typing import Any
from urllib.parse import unquote_plus

from forkpoint.masking import masks, setting_names
from forkpoint.masking.known_secrets import SECRETS

# These say who is asking, and not what is asked. Two requests that differ only in them are the same.
_IDENTIFYING = re.compile(
    r"(?i)(x.)?(api.?key|access.?token|auth.?token|refresh.?token|client.?secret|client.?assertion|app.?id|sig"
    r"|signature|subscription.?key|x-(amz|goog)-(signature|credential|security-token|date))"
)
_POSITION = re.compile(r"(?i)page|next|cursor|continu|sync|idempot|client.?(request.?)?token|(primary|sort|cache).?key")
_HARMLESS_HEADER = re.compile(r"(?i).*(rate-?limit|idempotency|request-?id|www-authenticate|access-control).*")
_SECRET_HEADER = re.compile(r"(?i).*(auth|token|key|secret|passw|session|sig|credential|cookie|csrf|xsrf|jwt).*")
_PARAMETER = re.compile(r"(?<=[?&#])([^=&#?\s]{1,100})=([^&#\s\"']+)")
_USER = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_BOT_TOKEN = re.compile(r"(?<=/bot)\d{6,12}(:|%3A)[\w-]{30,50}")  # Telegram's
_WORDS = re.compile(r"[a-z]{3,}([-_:/]([a-z]{3,}|\d{1,8}))+")  # a key into a table, as in `customer-2-record`
_ELEMENT = re.compile(r"<((?:\w{1,20}:)?\w{1,50})(?: [^<>]{0,300})?>([^<]{1,4000})(?=</)")
_IN_A_COMMAND = re.compile(
    r"(?:(?<![\w-])(?:--?)?([A-Za-z][\w-]{0,60})(?:=|: ?)|(?<![\w-])--([A-Za-z][\w-]{0,60}) +(?!-))"
    r"['\"]?((?:Bearer |Basic |Token )?[^\s'\"&;]+)"
)
_USER_FLAG = re.compile(r"(?<![\w-])(?:-u|--user)[ =]['\"]?[^\s:'\"]+:(?!\d+\b)([^\s'\"]+)")
_COOKIE = re.compile(r"^([^=;]*=)[^;]+")
WITHHELD = "[secret]"


@functools.lru_cache(maxsize=1024)
def _may_name_one(name: str) -> bool:
    return bool(_IDENTIFYING.fullmatch(name)) or setting_names.names_a_secret(name)


class Credentials:
    """Masks those of one call, and puts them back into its edited form."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}  # by their masks

    def in_field(self, name: str, value: str) -> str:
        if value.startswith("[secret") or (len(value) < setting_names.SHORTEST and not _may_name_one(name)):
            return value
        if is_identifying := bool(_IDENTIFYING.fullmatch(name)):
            secret: str | None = value
        elif _WORDS.fullmatch(value) and not setting_names.names_a_secret(name):
            secret = None
        else:
            secret = None if _POSITION.search(name) else setting_names.secret_in_data(name, value)
        return value.replace(secret, self._mask(name, secret, is_identifying)) if secret else value

    def in_json(self, data: Any, name: str = "") -> Any:
        if isinstance(data, dict):
            return {key: self.in_json(item, key) for key, item in data.items()}
        if isinstance(data, list):
            return [self.in_json(item, name) for item in data]
        return self.in_field(name, data) if isinstance(data, str) and len(data) < 20_000 else data

    def in_url(self, url: str) -> str:
        def parameter(found: re.Match[str]) -> str:
            masked = self.in_field(unquote_plus(found[1]), value := unquote_plus(found[2]))
            return found[0] if masked == value else f"{found[1]}={masked}"

        url = _BOT_TOKEN.sub(lambda found: self._mask("token", found[0], True), url)
        return _PARAMETER.sub(parameter, _USER.sub(lambda found: self._mask("user", found[0], True), url))

    def in_xml(self, text: str) -> str:
        return _ELEMENT.sub(lambda it: it[0].removesuffix(it[2]) + self.in_field(it[1].split(":")[-1], it[2]), text)

    def in_command(self, text: str) -> str:
        def flag(found: re.Match[str]) -> str:
            return found[0].removesuffix(found[3]) + self.in_field(found[1] or found[2], found[3])

        text = _USER_FLAG.sub(lambda it: it[0].removesuffix(it[1]) + self._mask("password", it[1], False), text)
        return _IN_A_COMMAND.sub(flag, self.in_url(text))

    def in_arguments(self, words: list[str]) -> list[str]:
        """A flag's value is the next word."""
        flags = ["", *(f"{it} " if re.fullmatch(r"--[\w-]+|-u", it) else "" for it in words)]
        return [self.in_command(flag + word).removeprefix(flag) for flag, word in zip(flags, words, strict=False)]

    def in_header(self, name: str, value: str) -> str:
        if name.lower() == "set-cookie":
            return _COOKIE.sub(rf"\1{WITHHELD}", value)
        if _SECRET_HEADER.fullmatch(name) and not _HARMLESS_HEADER.fullmatch(name) and not _POSITION.search(name):
            return WITHHELD
        return self.in_url(value) if "://" in value or "?" in value else value

    def restored(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self.restored(item) for key, item in data.items()}
        if isinstance(data, list):
            return [self.restored(item) for item in data]
        return masks.MASK.sub(lambda it: self.values.get(it[0], it[0]), data) if isinstance(data, str) else data

    def _mask(self, name: str, value: str, is_identifying: bool) -> str:
        """Where it may be a part of what is asked, such as a new password, the mask differs whenever the value does."""
        name = re.sub(r"[^\w.-]", "", name)[:40] or "value"
        if not is_identifying and (variable := SECRETS.variable_with(value)):
            name = variable
        elif SECRETS.keys and (not is_identifying or self.values.get(masks.mask_for(name), value) != value):
            name = f"{name} #{SECRETS.keys[0].fingerprint(value)[:6]}"
        if not setting_names.is_ordinary(value) and not re.search(r"(?i)sig|date|app.?id", name):
            SECRETS.learn_found(name.partition(" #")[0], value)  # an error's message may quote it
        self.values[mask := masks.mask_for(name)] = value
        return mask


def learn_from_response(data: Any) -> None:
    """The agent may keep these, so they are stored encrypted wherever they turn up."""
    for _, name, value in setting_names.texts_in(data, "", ""):
        is_candidate = len(value) < 20_000 and _SECRET_HEADER.fullmatch(name) and not _POSITION.search(name)
        if is_candidate and (secret := setting_names.secret_in_data(name, value)):
            SECRETS.learn_found(re.sub(r"[^\w.-]", "", name)[:40], secret)
