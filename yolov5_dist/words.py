"""Wording that messages and reports share."""


def counted(count: int, noun: str) -> str:
    """Such as "1 box" or "1,200 boxes"."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x", "tch")) else "s"
    return f"{count:,} {noun}{ending}"
