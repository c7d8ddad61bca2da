"""Keeping passwords and keys out of stores and messages."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from functools import cache

HIDDEN = "(hidden)"

_SECRET_NAME = re.compile(
    r"(^|_)(passw(or)?d|secret|credentials?|token|auth|(api|access|private)_?key)(_|$)", re.I
)
_SECRET_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])[\w-]*(?:token|key|sig\w*)=[^&\s]+", re.I)


def is_secret(name: str, value: object) -> bool:
    """Text under a name such as ``api_key``. Numbers are no secret, whatever their name."""
    return bool(_SECRET_NAME.search(name)) and _holds_text(value)


def without_credentials(words: str) -> str:
    return _SECRET_IN_URL.sub(HIDDEN, words)


def secrets_in(name: str, value: object) -> Iterator[str]:
    """A mark for each secret in a parameter, which shows a change without giving the secret away."""
    if is_secret(name, value):
        yield secret_mark(repr(value))
    elif isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from secrets_in(str(key), value[key])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in("", item)


@cache
def secret_mark(secret: str) -> str:
    """Slow to compute and only three bytes long, so that it is no help in guessing a password."""
    return hashlib.scrypt(secret.encode(), salt=b"robust-sweep", n=2**14, r=8, p=1, dklen=3).hex()


def _holds_text(value: object) -> bool:
    if isinstance(value, Mapping):
        return any(map(_holds_text, value.values()))
    return any(map(_holds_text, value)) if isinstance(value, list | tuple) else isinstance(value, str)
