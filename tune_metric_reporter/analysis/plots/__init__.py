"""Learning curves, as a matplotlib figure or as text. Both need the `plot` extra."""

from importlib.util import find_spec

INSTALL = "pip install matplotlib 'plotext<6'"


class MissingExtraError(ImportError):
    """A plot was asked for without the `plot` extra."""


def require(library: str) -> None:
    if find_spec(library) is None:
        raise MissingExtraError(f"A plot needs {library}, which comes with: {INSTALL}")
