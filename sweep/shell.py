"""The user's shell: the commands that we print for it, and what it hands us."""

import errno
import os
import re
import shlex
import sys


def quoted(word: object) -> str:
    """One argument. Windows' cmd takes single quotes for letters, and PowerShell takes either kind."""
    text = str(word)
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w+=:./\\-]+", text) else '"' + text.replace('"', '""') + '"'


def arguments() -> list[str]:
    """Windows' shells leave ``~`` to us. Typer would also expand patterns, and take a[1].zarr for a1.zarr."""
    given = sys.argv[1:]
    return list(map(os.path.expanduser, given)) if sys.platform == "win32" else given


def is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)
