"""Environment variables, which is how Ray and MLflow are configured."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def environment_defaults(defaults: dict[str, str]) -> Iterator[None]:
    """Sets, for a while, those that the user has not."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
