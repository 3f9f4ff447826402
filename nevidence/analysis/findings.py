"""What a multiverse shows."""

import functools
import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Bool, Float, Int

from nevidence.analysis.choices import Choice
from nevidence.analysis.variance import complete_part, variance_shares
from nevidence.engine.estimate import Z_95

RESERVED = {"higher", "lower", "effect", "effect_se", "verdict", "error", "distinct"}
ROUNDING = 1e-6


@dataclass(frozen=True)
class Multiverse:
    """A claim's effect under every specification. Index 0 on each axis is the reference.

    Attributes:
        claim: What should be higher, and what lower.
        choices: One for each axis.
        higher: The prediction that should be higher. NaN where a specification cannot run.
        lower: The one that should be lower.
        se: The Monte Carlo standard error of their difference.
        errors: Why a specification cannot run, or "".
        seeds: The number of seeds.
        models: Equal for specifications that differ only in settings which their parts lack.
        learners: The name of each one's learner, or of both sides' learners.
    """

    claim: tuple[str, str]
    choices: list[Choice] = field(repr=False)
    higher: Float[np.ndarray, "*option"] = field(repr=False)
    lower: Float[np.ndarray, "*option"] = field(repr=False)
    se: Float[np.ndarray, "*option"] = field(repr=False)
    errors: np.ndarray = field(repr=False)
    seeds: int
    models: Int[np.ndarray, "*option"] = field(repr=False)
    learners: np.ndarray = field(repr=False)

    @functools.cached_property
    def effect(self) -> Float[np.ndarray, "*option"]:
        return self.higher - self.lower

    @functools.cached_property
    def verdicts(self) -> np.ndarray:
        """An effect counts only where its 95% Monte Carlo interval excludes zero."""
        margin = Z_95 * self.se + ROUNDING
        cases = [self.errors != "", self.effect > margin, self.effect < -margin]
        return np.select(cases, ["failed", "supports", "reverses"], "undecided")

    @functools.cached_property
    def distinct(self) -> Bool[np.ndarray, "*option"]:
        """The first specification of each model that can run."""
        firsts = np.zeros(self.models.size, bool)
        firsts[np.unique(self.models, return_index=True)[1]] = True
        return firsts.reshape(self.models.shape) & (self.errors == "")

    @property
    def share_supporting(self) -> float:
        """Of the distinct models that can run."""
        return float((self.verdicts[self.distinct] == "supports").mean())

    @functools.cached_property
    def by_learner(self) -> pd.DataFrame:
        """Each learner's distinct `models`, and the share with each verdict, in their order."""
        names, verdicts = self.learners[self.distinct], self.verdicts[self.distinct]
        kinds = "supports", "reverses", "undecided"
        rows = [
            (name, len(own := verdicts[names == name]), *(np.mean(own == kind) for kind in kinds))
            for name in dict.fromkeys(names)
        ]
        return pd.DataFrame(rows, columns=["learner", "models", *kinds])

    @functools.cached_property
    def dataset(self) -> xr.Dataset:
        """The results, with a dimension for each choice."""
        values = {"higher": self.higher, "lower": self.lower, "effect": self.effect}
        values |= {"effect_se": self.se, "verdict": self.verdicts}
        labels = {choice.name: choice.labels for choice in self.choices}
        variables = {name: ([*labels], np.array(each)) for name, each in values.items()}
        return xr.Dataset(variables, labels, {"claim": " > ".join(self.claim), "seeds": self.seeds})

    @functools.cached_property
    def specifications(self) -> pd.DataFrame:
        """A row for each specification, the reference first."""
        table = self.dataset.to_dataframe([choice.name for choice in self.choices]).reset_index()
        return table.assign(distinct=self.distinct.ravel(), error=self.errors.ravel())

    @functools.cached_property
    def left_out(self) -> list[str]:
        """Options that the split of the variance leaves out, as it needs a grid without gaps."""
        return [
            f"{choice.name} = {label}"
            for choice, kept in zip(self.choices, self._kept, strict=True)
            for index, label in enumerate(choice.labels)
            if index not in kept
        ]

    @functools.cached_property
    def variance(self) -> pd.DataFrame:
        """The share of the effect's variance due to each choice and each interaction."""
        rows = [
            (
                " × ".join(choice.name for choice in itertools.compress(self.choices, involved)),
                share,
            )
            for involved, share in np.ndenumerate(self._shares)
            if sum(involved) == 1 or (any(involved) and share > 1e-6)
        ]
        table = pd.DataFrame(rows, columns=["source", "share"])
        return table.sort_values("share", ascending=False, ignore_index=True)

    @functools.cached_property
    def variance_by_kind(self) -> pd.DataFrame:
        """Each kind's share `alone`, and in `total`, with its interactions with other kinds."""
        rows, involved = [], np.indices(self._shares.shape).astype(bool)
        for kind in dict.fromkeys(choice.kind for choice in self.choices):
            own = np.array([choice.kind == kind for choice in self.choices])
            some, others = involved[own].any(0), involved[~own].any(0)
            rows.append((kind, self._shares[some & ~others].sum(), self._shares[some].sum()))
        table = pd.DataFrame(rows, columns=["kind", "alone", "total"])
        return table.sort_values("total", ascending=False, ignore_index=True)

    @property
    def noise_share(self) -> float:
        """How much of the variance is Monte Carlo error."""
        grid = np.ix_(*self._kept)
        variance = self.effect[grid].var()
        return min(1.0, float((self.se[grid] ** 2).mean() / variance)) if variance else 0.0

    @functools.cached_property
    def reversals(self) -> pd.DataFrame:
        """The smallest changes from the reference that reverse the claim.

        No part of a listed set of changes is enough, and no number could have moved less far.
        """
        reverses = self.verdicts == "reverses"
        reached = reverses.copy()  # Reversed here, or somewhere nearer to the reference.
        axes = [(axis, _nearer(choice)) for axis, choice in enumerate(self.choices)]
        for axis, nearer in axes:
            view = np.moveaxis(reached, axis, 0)
            for option, before in nearer.items():
                view[option] |= view[before]
        smallest = reverses.copy()
        for axis, nearer in axes:
            for option, before in nearer.items():
                np.moveaxis(smallest, axis, 0)[option] &= ~np.take(reached, before, axis)
        rows = [
            (np.count_nonzero(place), self._changes(place), self.effect[place], self.se[place])
            for place in map(tuple, np.argwhere(smallest))
        ]
        table = pd.DataFrame(rows, columns=["changes", "specification", "effect", "effect_se"])
        return table.sort_values(["changes", "effect"], ignore_index=True)

    def _changes(self, place: tuple[Any, ...]) -> str:
        pairs = zip(self.choices, place, strict=True)
        changed = [f"{choice.name} = {choice.labels[i]}" for choice, i in pairs if i]
        return "; ".join(changed) or "the reference itself"

    @functools.cached_property
    def _kept(self) -> list[list[int]]:
        return complete_part(self.effect)

    @functools.cached_property
    def _shares(self) -> Float[np.ndarray, "*involved"]:
        return variance_shares(self.effect[np.ix_(*self._kept)])


def _nearer(choice: Choice) -> dict[int, int]:
    """For each option, the next one on the way to the reference. The nearest come first."""
    others = range(1, len(choice.labels))
    if not choice.is_numeric:
        return dict.fromkeys(others, 0)
    nearer, last = {}, {True: 0, False: 0}
    for option in sorted(others, key=lambda i: abs(choice.labels[i] - choice.labels[0])):
        above = choice.labels[option] > choice.labels[0]
        nearer[option], last[above] = last[above], option
    return nearer
