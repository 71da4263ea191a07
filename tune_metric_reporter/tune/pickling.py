"""Pickles our objects as their public name and plain arguments.

Tune stores the reporter and the callbacks in `tuner.pkl`, and `Tuner.restore` loads them, perhaps
many releases later. Because no internal name gets into that file, internals can move freely.
"""

from typing import Any, TypeVar

from .. import format_1

_PACKAGE = __name__.partition(".")[0]
_ARGUMENTS = "tune_metric_reporter.arguments"


class Public:
    """A base for the classes that users hand to Tune. List it before Ray's base class.

    Mark the class `@public`, and have its `__init__` keep its keyword arguments in
    `self._arguments`, as built-in values where it can.
    """

    _public_class: type["Public"]
    _arguments: dict[str, Any]

    def _initialise(self, arguments: dict[str, Any]) -> None:
        """Does what the constructor did, on an object that has no attributes yet."""
        self._public_class.__init__(self, **arguments)

    def __getstate__(self) -> dict[str, Any]:
        fresh = object.__new__(self._public_class)
        fresh._initialise(self._arguments)
        # Whatever else the object holds was added by a user's subclass.
        added = {name: value for name, value in vars(self).items() if name not in vars(fresh)}
        return {**added, _ARGUMENTS: self._arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        added = dict(state)
        if _ARGUMENTS in added:
            arguments = added.pop(_ARGUMENTS)
        else:
            arguments, added = format_1.migrated(self._public_class.__name__, added)
        self._initialise(arguments)
        vars(self).update(added)


P = TypeVar("P", bound=type[Public])


def public(cls: P) -> P:
    """Marks a class that users import from the package itself, which is how pickles name it."""
    cls.__module__, cls._public_class = _PACKAGE, cls
    return cls
