"""Replaces a method of one of Ray's objects for a moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def overridden(owner: Any, name: str, method: Any) -> Iterator[None]:
    """Only for the block, so that the object is left as it was and can be pickled."""
    setattr(owner, name, method)
    try:
        yield
    finally:
        delattr(owner, name)
