"""Commands that we print for the user to paste into a shell."""

import re
import shlex
import sys


def quoted(word: object) -> str:
    """One argument. Windows' cmd takes single quotes for letters, and PowerShell takes either kind."""
    text = str(word)
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w+=:./\\-]+", text) else '"' + text.replace('"', '""') + '"'
