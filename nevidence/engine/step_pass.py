"""Any online learner over a corpus, through its own `step` on dense vectors."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nevidence.engine.checkpoint import digest
from nevidence.engine.linear_pass import Vectors
from nevidence.engine.ordering import seed_keys
from nevidence.engine.passes import Matrix, Pass
from nevidence.engine.triangular import padded_members
from nevidence.errors import InputError
from nevidence.learners.base import Associator, OnlineLearner, start_key
from nevidence.loops import bucket, pad
from nevidence.tasks.events import SEGMENT_EVENTS, Events, Segment

CELLS_A_PIECE = 4_000_000_000
COMPOUNDS = 16


class StepPass(Pass):
    """One block, whose weights are the learner's predictions from each cue alone.

    Args:
        events: The events.
        learner: With its parameters bound.
        shape: The numbers of outcomes and of cues.
        initial: Weights to start from, which may lack the last rows and columns.
        vectors: Real-valued cues or outcomes.
        watched: To trace, the cue and the outcome of each weight to log.
        seed: The base seed, for a learner that starts at random.
        run: Likewise, the number of the run.
    """

    def __init__(
        self,
        events: Events,
        learner: OnlineLearner,
        shape: tuple[int, int],
        initial: Matrix | None,
        vectors: Vectors,
        watched: Int[np.ndarray, "2 weight"] | None = None,
        *,
        seed: int = 0,
        run: int = 0,
    ) -> None:
        if initial is not None and not isinstance(learner, Associator):
            name = type(learner).__name__
            raise InputError(f"{name} remembers more than weights, so it cannot resume from them.")
        self.events, self.learner, self.shape = events, learner, shape
        self.initial, self.vectors, self.watched = initial, vectors, watched
        self.seed, self.run = seed, run
        self.blocks, self.logs = [(slice(None), slice(None))], []  # type: ignore[var-annotated]
        most = min(SEGMENT_EVENTS, max(events.lengths), CELLS_A_PIECE // (shape[0] * shape[1]))
        self.piece_size = bucket(max(most, 1))

    def code(self) -> str:
        def both(state: Any, cues: Array, outcomes: Array) -> Any:
            return self.learner.step(state, cues, outcomes), self.learner.predict(state, cues)

        state, event = self.start(0), map(jnp.zeros, self.shape[::-1])
        return digest(jax.jit(both).lower(state, *event).as_text(), state)

    def start(self, block: int) -> Any:
        if self.initial is not None:
            return pad(self.initial, *self.shape).T
        if not self.learner.starts_at_random:
            return jax.tree.map(np.asarray, self.learner.init(*self.shape[::-1]))
        key = start_key(seed_keys(self.seed, jnp.array([self.run], jnp.uint32))[0])
        return jax.tree.map(np.asarray, self.learner.start(*self.shape[::-1], key))

    def prepare(self, segment: Segment) -> Any:
        return [
            padded_members(part, self.events.room[0]) for part in (segment.cues, segment.outcomes)
        ]

    def advance(self, block: int, state: Any, prepared: Any, order: np.ndarray, time: int) -> Any:
        inputs: Any = (
            prepared,
            self.vectors,
            self.watched,
            pad(order, self.piece_size),
            np.array(len(order)),
        )
        state, log = jax.block_until_ready(_steps(self.learner, state, self.shape, *inputs))
        if self.watched is not None:
            self.logs.append(np.asarray(log)[: len(order)])
        return state

    def finish(self, block: int, state: Any) -> Matrix:
        size = self.shape[1]
        weights = np.asarray(_alone(self.learner, state, size, np.arange(size)))
        random, compounds = np.random.default_rng(0), np.zeros((COMPOUNDS, size), weights.dtype)
        for count, row in enumerate(compounds):
            row[random.permutation(size)[: 2 + count % 4]] = 1
        found, sums = np.asarray(_predict(self.learner, state, compounds)), compounds @ weights
        with np.errstate(invalid="ignore"):
            self.is_additive = bool(abs(found - sums).max() <= 1e-4 * abs(weights).max())
        return weights.T


@eqx.filter_jit
def _predict(learner: OnlineLearner, state: Any, cues: Any) -> Float[Array, "event outcome"]:
    return jax.vmap(lambda each: learner.predict(state, each))(cues)


@eqx.filter_jit
def _steps(
    learner: OnlineLearner,
    state: Any,
    shape: tuple[int, int],
    lists: list[Int[Array, "event member"]],
    vectors: Vectors,
    watched: Int[Array, "2 weight"] | None,
    order: Int[Array, " time"],
    count: Int[Array, ""],
) -> tuple[Any, Float[Array, "time entry"] | None]:
    def dense(present: Array, size: int, table: Any) -> Array:
        if table is None:
            return jnp.zeros(size).at[present].add(1, mode="drop")
        return table.at[present].get(mode="fill", fill_value=0).sum(0)

    def step(time: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        (state, log), event = carry, order[time]
        cues, outcomes = map(dense, (each[event] for each in lists), shape[::-1], vectors)
        error = outcomes - learner.predict(state, cues)
        state = learner.step(state, cues, outcomes)[0]
        if watched is not None:
            weights = _alone(learner, state, shape[1], watched[0])[
                jnp.arange(watched.shape[1]), watched[1]
            ]
            log = log.at[time].set(jnp.append(jnp.sum(error**2), weights))
        return state, log

    log = None if watched is None else jnp.zeros((len(order), 1 + watched.shape[1]))
    return jax.lax.fori_loop(0, count, step, (state, log))


@eqx.filter_jit
def _alone(learner: OnlineLearner, state: Any, size: int, cues: Any) -> Float[Array, "cue outcome"]:
    def predict(cue: Array) -> Array:
        return learner.predict(state, jax.nn.one_hot(cue, size))

    return (
        jax.lax.map(predict, cues, batch_size=256) if len(cues) > 256 else jax.vmap(predict)(cues)
    )
