"""Learners with data of their own shape, such as utterances, documents or strings."""

import abc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import equinox as eqx
import jax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.errors import whole_number
from nevidence.learners.base import Learner

if TYPE_CHECKING:
    import pandas as pd

MAX_SWEEPS = 10_000_000


class StructureLearner(Learner):
    """Infers a structure from a whole set of data. `nevidence.learn` runs it.

    `learn` and `predict` are pure functions of arrays. The other methods run outside `jit`, and
    translate between those arrays and the user's terms.

    `reads` is the class of its data. `takes_turns` says that it works in scalar loops, so that
    runs go one after another on each CPU core, even beside a GPU, rather than advance together.
    """

    reads: ClassVar[type | tuple[type, ...]]
    takes_turns: ClassVar[bool] = False

    @abc.abstractmethod
    def encode(self, data: Any) -> Any:
        """Check the data and index them, as a pytree of arrays. It may read static fields only."""

    @abc.abstractmethod
    def learn(self, encoded: Any, key: PRNGKeyArray) -> Any:
        """The state after all the data."""

    @abc.abstractmethod
    def encode_query(self, data: Any, query: Any) -> tuple[Any, dict[str, Sequence[Any]]]:
        """What `predict` reads, and the labels along each axis of its result, by the axis' name."""

    @abc.abstractmethod
    def predict(self, state: Any, query: Any) -> Array:
        """The answers to an encoded query."""

    def scores(self, state: Any, encoded: Any, data: Any) -> dict[str, float]:
        """Numbers that describe one run. Its state comes as NumPy arrays."""
        return {}

    def tables(self, state: Any, encoded: Any, data: Any) -> dict[str, "pd.DataFrame"]:
        """What one run learned, for people to read. The first table is the one to print."""
        return {}

    def failure(self, state: Any, data: Any) -> str | None:
        """Why this run must not be used, if so: its chains fail their checks, for example."""
        return None

    def updates(self, data: Any) -> int:
        """How many small changes each of its weights adds up, which decides their precision."""
        return 0

    def enlarged(self, state: Any) -> Self | None:
        """A learner with more room to start again with, if this run used up a capacity."""
        return None


@jax.jit
def predicted(learner: StructureLearner, state: Any, query: Any) -> Array:
    return learner.predict(state, query)


class IterativeLearner(StructureLearner):
    """Learns in sweeps through the data: a sampler, a search or a network's epochs.

    `objective_name` is what the results call its `objective`.

    Attributes:
        sweeps: Passes through the data.
    """

    objective_name: ClassVar[str] = "log_joint"
    sweeps: int = eqx.field(default=1000, static=True, kw_only=True)

    def __check_init__(self) -> None:
        whole_number("sweeps", self.length, 1, MAX_SWEEPS)

    @property
    def length(self) -> int:
        """The sweeps that every run makes."""
        return whole_number("sweeps", self.sweeps, 1, MAX_SWEEPS)

    @abc.abstractmethod
    def init(self, encoded: Any, key: PRNGKeyArray) -> Any:
        """The state before the first sweep."""

    @abc.abstractmethod
    def sweep(self, state: Any, encoded: Any, key: PRNGKeyArray, time: Int[Array, ""]) -> Any:
        """The state after one more pass. `time` counts the earlier ones."""

    @abc.abstractmethod
    def objective(self, state: Any, encoded: Any) -> Float[Array, ""]:
        """The number to follow over sweeps. A run in which it is not finite has diverged."""

    def start(self, encoded: Any, key: PRNGKeyArray) -> Any:
        return self.init(encoded, jax.random.split(key)[0])

    def advance(self, state: Any, encoded: Any, key: PRNGKeyArray, start: Any, stop: Any) -> Any:
        """Make the sweeps from `start` up to `stop`. Pausing between them changes no draw."""
        base = jax.random.split(key)[1]

        def one(time: Array, state: Any) -> Any:
            return self.sweep(state, encoded, jax.random.fold_in(base, time), time)

        return jax.lax.fori_loop(start, stop, one, state)

    def learn(self, encoded: Any, key: PRNGKeyArray) -> Any:
        return self.advance(self.start(encoded, key), encoded, key, 0, self.length)


class ChainLearner(IterativeLearner):
    """A Markov chain, whose samples mean little while its objective still drifts.

    Attributes:
        sweeps: A number is obeyed. By default `nevidence.learn` makes `usual_sweeps`, and doubles
            them until the chain has settled.
    """

    usual_sweeps: ClassVar[int] = 1000

    sweeps: int | None = eqx.field(default=None, static=True, kw_only=True)  # type: ignore[assignment]

    @property
    def length(self) -> int:
        return (
            self.usual_sweeps
            if self.sweeps is None
            else whole_number("sweeps", self.sweeps, 1, MAX_SWEEPS)
        )

    @property
    def annealing(self) -> int:
        """The first sweeps, which are meant to drift."""
        return 0
