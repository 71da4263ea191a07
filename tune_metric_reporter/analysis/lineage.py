"""The schedule that a trial's weights really followed, which under PBT is not its folder's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ..metrics import catalog
from ..metrics.notices import quoted
from ..stored.stored_trial import StoredTrial
from .ancestry.from_pbt_log import is_same_config, logged_tree
from .ancestry.from_records import recorded_tree
from .ancestry.from_results import inferred_tree
from .ancestry.legs import Leg, Tree, whole_number
from .answers import Exploit, Stretch

_ADVICE = "A run with default_callbacks() records it."


class Family:
    """The trials of one experiment, and whose weights each carried on from."""

    def __init__(self, trials: Sequence[StoredTrial]) -> None:
        self._trials = trials

    def lineage(self, trial: StoredTrial) -> list[Stretch]:
        """Oldest first. Warns about whatever the run's files do not tell."""
        ends: list[Leg] = []
        for tree in self._trees():
            ends += tree.get(trial, [])[-1:]
            if ends and ends[-1].is_fully_known:
                break
        if not ends:
            return []
        end = max(ends, key=lambda leg: (leg.is_fully_known, len(list(leg.ancestors()))))
        legs = list(end.ancestors())[::-1]
        lasts = [leg.parent_iteration for leg in legs[1:]]
        lasts.append(whole_number(trial.last_result.get(catalog.ITERATION)))
        stretches: list[Stretch] = []
        for leg, last in zip(legs, lasts, strict=True):
            config = leg.config if leg.config or self._is_population else trial.config
            if (
                stretches
                and stretches[-1].trial == leg.trial.name
                and is_same_config(stretches[-1].config, config)
            ):
                stretches[-1] = replace(stretches[-1], last_iteration=last)
            else:
                stretches.append(Stretch(leg.trial.name, leg.first_iteration, last, config))
        if legs[0].is_from_scratch:
            self._tell_unknowns(trial, stretches)
        elif self._is_population:
            _tell(trial, f"where its weights were before iteration {legs[0].first_iteration}")
        elif legs[0].trial is trial and self._inferred[trial][0].is_from_scratch:
            # With no one to clone, it can only have loaded a checkpoint of its own.
            stretches[0] = replace(stretches[0], first_iteration=1)
        return stretches

    def exploits(self) -> list[Exploit]:
        """Those after which the clone trained on, in the order of their iterations."""
        trees = (self._recorded, self._logged, self._inferred) if self._is_population else ()
        found = max((list(_exploits(tree)) for tree in trees), key=len, default=[])
        return sorted(found, key=lambda exploit: (exploit.iteration is None, exploit.iteration))

    def _trees(self) -> Iterator[Tree]:
        yield self._recorded
        yield self._inferred
        yield self._logged

    @staticmethod
    def _tell_unknowns(trial: StoredTrial, stretches: Sequence[Stretch]) -> None:
        if any(stretch.first_iteration is None for stretch in stretches):
            _tell(trial, "the iteration of each exploit, because Tune lost results")
        if any(stretch.config is None for stretch in stretches):
            _tell(trial, "each config that its weights were trained with")

    @cached_property
    def _is_population(self) -> bool:
        return any(trial.is_pbt for trial in self._trials)

    @cached_property
    def _recorded(self) -> Tree:
        return recorded_tree(self._trials)

    @cached_property
    def _inferred(self) -> Tree:
        return inferred_tree(self._trials)

    @cached_property
    def _logged(self) -> Tree:
        return logged_tree(self._inferred)


def _exploits(tree: Tree) -> Iterator[Exploit]:
    for trial, legs in tree.items():
        previous = None
        for leg in legs:
            if leg.parent and leg.parent.trial is not trial:
                exploit = Exploit(
                    trial.name, leg.parent.trial.name, leg.parent_iteration, leg.config
                )
                # A clone that fails before its first checkpoint loads its donor's again.
                if exploit != previous:
                    yield (previous := exploit)


def _tell(trial: StoredTrial, what: str) -> None:
    message = f"For {quoted(trial.name)}, the run does not tell {what}. {_ADVICE}"
    trial.notices.once(message, message)
