"""Failures that people get as one message, without a traceback."""

import difflib
import re
from collections.abc import Iterable


class InputError(Exception):
    """Bad input (exit status 2). The message names the file or setting, the cause and the remedy."""


class UnavailableError(Exception):
    """A disk, store or server failed (exit status 1). Nothing is lost, and the command can be repeated."""


def suggestion(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence, with its leading space, that offers the nearest known word; empty if none is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean '{prefix}{nearest[0]}'?" if nearest else ""


def redacted(text: object) -> str:
    """Without the passwords and signatures that addresses can hold."""
    without_passwords = re.sub(r"(?<=://)[^/\s]*@", "", str(text))
    return re.sub(
        r"(?i)((?:signature|credential|token|password|sig)=)[^&\s'\"]+", r"\1...", without_passwords
    )
