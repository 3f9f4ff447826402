"""A network that reads an event's sentence token by token, and then predicts its outcomes."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.errors import InputError
from nevidence.learners.base import Cues
from nevidence.learners.gradient.cells import Cell, CellWeights, Elman
from nevidence.learners.gradient.descent import CueBatch, GradientLearner, OutcomeBatch
from nevidence.learners.gradient.network import Layer, random_layer

MAX_PLACES = 10_000_000
CUE_NAME = re.compile(r"position(\d{1,9})=(.+)", re.DOTALL)


class RecurrentWeights(NamedTuple):
    """Those of the cell, and those from its last output to the outcomes."""

    cell: CellWeights
    top: Layer


class RecurrentNetwork(GradientLearner):
    """A cell reads the tokens in order, and its last output leads to the output units.

    A token is the same input in every position. The gradient goes back through the whole sentence.
    The cues must have names such as `position2=V1`, which `Positions` gives them. In your own code,
    call `reading(names)` first. `GradientLearner` describes `rate`, `optimiser`, `output` and
    `batch_size`.

    Attributes:
        cell: `Elman`, `LSTM` or `Window`.
        places: Each cue's position and token, by number. `reading` sets it.
    """

    cell: Cell = eqx.field(default_factory=Elman)
    places: tuple[tuple[int, int], ...] = eqx.field(default=(), static=True, repr=False)

    def __check_init__(self) -> None:
        if not isinstance(self.cell, Cell):
            raise InputError(f"cell must be Elman(), LSTM() or Window(), not {self.cell!r}.")

    def reading(self, cues: Sequence[str]) -> Self:
        pairs = []
        for name in cues:
            if not (match := CUE_NAME.fullmatch(name)):
                raise InputError(
                    f"RecurrentNetwork cannot read the cue {name!r}. It needs the representation "
                    "Positions, or cues that are named like position2=dog."
                )
            pairs.append((int(match[1]), match[2]))
        positions, tokens = (
            {value: number for number, value in enumerate(sorted({pair[i] for pair in pairs}))}
            for i in (0, 1)
        )
        if len(positions) * len(tokens) > MAX_PLACES:
            raise InputError(f"Positions × tokens are over the limit of {MAX_PLACES:,}.")
        return dataclasses.replace(self, places=tuple((positions[p], tokens[t]) for p, t in pairs))

    def first_weights(
        self, num_cues: int, num_outcomes: int, key: PRNGKeyArray
    ) -> RecurrentWeights:
        if len(self.places) != num_cues:
            raise InputError(
                "RecurrentNetwork cannot run here, as it has not been given the names of its cues. "
                "In your own code, call reading(names) first."
            )
        first, second = jax.random.split(key)
        cell = self.cell.weights(1 + max(token for _, token in self.places), first)
        return RecurrentWeights(cell, random_layer(self.cell.units, num_outcomes, 1, True, second))

    def net_input(self, weights: RecurrentWeights, cues: CueBatch) -> OutcomeBatch:
        def step(carry: Any, token: Float[Array, " token"]) -> tuple[Any, None]:
            after = self.cell.step(weights.cell, carry, token)
            return jax.tree.map(lambda a, b: jnp.where(token.any(), a, b), after, carry), None

        def read(cues: Cues) -> Float[Array, " unit"]:
            places = np.array(self.places)
            sentence = jnp.zeros(places.max(0) + 1).at[*places.T].add(cues)
            return self.cell.output(jax.lax.scan(step, self.cell.first(weights.cell), sentence)[0])

        return weights.top(jax.vmap(read, 1, 1)(cues))
