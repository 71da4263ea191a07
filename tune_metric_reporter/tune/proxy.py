"""The base of the objects that we put in place of a scheduler, a searcher or a callback."""

from typing import Any


class Proxy:
    """Passes for the object that it wraps, and forwards all that it does not define."""

    def __init__(self, wrapped: Any) -> None:
        self._wrapped = wrapped

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._wrapped)
