"""Chains over finitely many languages: a table of hypotheses, or the counts of a variant."""

import math
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from nevidence.analysis.channels.base import Channel, Stream, aliases, fitting_in_cache, pick
from nevidence.errors import InputError
from nevidence.learners.bayesian.beta_binomial import BetaBinomial
from nevidence.learners.bayesian.hypotheses import IMPOSSIBLE, FiniteHypotheses
from nevidence.loops import take
from nevidence.parameters import float_type
from nevidence.tasks.hypotheses import Hypotheses
from nevidence.tasks.starts import Tallies

MAX_TALLY = 1000
NEVER = -1e30  # The logarithm of zero, in a form that a count of zero can multiply.
TIE = 2e-6  # Log posteriors this close, for their size, differ only by rounding.
FEW = 8


class Inference(NamedTuple):
    """A learner's table of hypotheses, in float64. A datum is a meaning with a signal."""

    log_prior: Float[np.ndarray, " hypothesis"]
    likelihood: Float[np.ndarray, "hypothesis datum"]
    log_likelihood: Float[np.ndarray, "hypothesis datum"]
    first: Float[np.ndarray, " hypothesis"]


def inference(task: Hypotheses, learner: FiniteHypotheses, maximise: bool) -> Inference:
    """`first` is the distribution of generation 0."""
    table, size = learner.encode(task), len(task.names)
    with jax.enable_x64(True):
        learner = jax.tree.map(float, learner)
        log_prior = np.asarray(learner.log_prior(table))
        likelihood = np.reshape(learner.likelihood(table), (size, -1)) / len(task.meanings)
    logs = np.log(likelihood, out=np.full_like(likelihood, NEVER), where=likelihood > 0)
    first = np.full(size, 1 / size)
    if task.start is not None:
        first = 1.0 * (np.arange(size) == task.names.index(task.start))
    elif task.observed.any():
        joint = log_prior + logs @ task.observed.ravel()
        if joint.max() < NEVER / 2:
            raise InputError(IMPOSSIBLE)
        first = preference(joint, maximise)
    return Inference(log_prior, likelihood, logs, first / first.sum())


def preference(joint: Float[Any, "*data hypothesis"], maximise: bool) -> Any:
    """Weights for the choice of a hypothesis. A maximiser splits ties evenly."""
    xp, best = joint.__array_namespace__(), joint.max(-1, keepdims=True)
    return 1.0 * (joint >= best - TIE * (1 + abs(best))) if maximise else xp.exp(joint - best)


def reproduction(
    task: Tallies, learner: BetaBinomial, bottleneck: int, maximise: bool
) -> tuple[Float[np.ndarray, "seen produced"], Float[np.ndarray, " produced"]]:
    """The chance of each count given the one before, and the prior's own prediction."""
    if bottleneck > MAX_TALLY:
        raise InputError(f"For tallies, the bottleneck is limited to {MAX_TALLY:,}.")
    if (most := task.counts.max()) > bottleneck:
        raise InputError(f"{task.name}: a count of {most} exceeds the bottleneck of {bottleneck}.")
    with jax.enable_x64(True):
        counts, learner = np.arange(bottleneck + 1.0), jax.tree.map(float, learner)
        matrix, prior = _reproduction(learner, counts, maximise)
    return np.asarray(matrix), np.asarray(prior)


def _chances(learner: BetaBinomial, counts: Array, maximise: bool) -> tuple[Array, Array]:
    size = counts[-1]
    matrix = learner.log_reproduction(counts[:, None], size, counts[None], size, maximise)
    return jax.nn.softmax(matrix), jax.nn.softmax(learner.log_reproduction(0, 0, counts, size))


_reproduction = jax.jit(_chances, static_argnums=2)


class Counting(Channel):
    """The language is how often the variant occurs. The learner's share is integrated out."""

    axis: ClassVar[str] = "count"
    is_finite: ClassVar[bool] = True
    starts: Int[Array, " start"]
    table: UInt32[Array, "seen slot"]

    def begin(self, stream: Stream, chain: Array) -> Array:
        return take(self.starts, chain % len(self.starts))

    def hand_on(self, language: Array, stream: Stream) -> tuple[Array, None]:
        return pick(self.table, stream.integers(0), language), None

    def width(self) -> int:
        return fitting_in_cache(1)


def counting(
    task: Tallies, learner: BetaBinomial, bottleneck: int, maximise: bool
) -> tuple[Counting, np.ndarray]:
    matrix, prior = reproduction(task, learner, bottleneck, maximise)
    return Counting(task.counts.astype(np.int32), np.array([*map(aliases, matrix)])), prior  # type: ignore[arg-type]


class Inferring(Channel):
    """The language is a hypothesis. It produces data, to which the next learner applies Bayes."""

    axis: ClassVar[str] = "hypothesis"
    is_finite: ClassVar[bool] = True
    first: UInt32[Array, " slot"]
    production: UInt32[Array, "hypothesis slot"]
    log_prior: Float[Array, " padded"]
    log_likelihood: Float[Array, "datum padded"]
    block: int = eqx.field(static=True)
    bottleneck: int = eqx.field(static=True)
    maximise: bool = eqx.field(static=True)

    def begin(self, stream: Stream, chain: Array) -> Array:
        return pick(self.first, stream.integers(0))

    def hand_on(self, language: Array, stream: Stream) -> tuple[Array, None]:
        data = pick(self.production, stream.integers(0, self.bottleneck), language)
        if self.bottleneck <= FEW:
            evidence = sum(take(self.log_likelihood, datum) for datum in data)
        else:
            counts = jnp.zeros(len(self.log_likelihood)).at[data].add(1)
            evidence = jnp.matmul(counts, self.log_likelihood, precision="highest")
        # Choosing a block, and then within it, spares a running sum over every hypothesis.
        blocks = preference(self.log_prior + evidence, self.maximise).reshape(-1, self.block)
        block = _choose(blocks.sum(1), stream.uniform(1))
        return block * self.block + _choose(take(blocks, block), stream.uniform(2)), None

    def width(self) -> int:
        data, hypotheses = self.log_likelihood.shape
        return fitting_in_cache(hypotheses + self.bottleneck + data * (self.bottleneck > FEW))


def inferring(
    task: Hypotheses, learner: FiniteHypotheses, bottleneck: int, maximise: bool
) -> tuple[Inferring, np.ndarray]:
    model, size = inference(task, learner, maximise), len(task.names)
    block = 1 << (math.isqrt(size).bit_length() - 1)
    logs = np.vstack([model.log_prior, model.log_likelihood.T])
    logs = np.pad(logs, [(0, 0), (0, -size % block)], constant_values=NEVER).astype(float_type())
    production = np.array([*map(aliases, model.likelihood)])
    tables: Any = aliases(model.first), production, logs[0], logs[1:]
    return Inferring(*tables, block, bottleneck, maximise), np.exp(model.log_prior)  # type: ignore[call-arg]


def _choose(weights: Float[Array, " choice"], uniform: Array) -> Int[Array, ""]:
    running = jnp.matmul(weights, jnp.tri(len(weights)).T, precision="highest")
    return jnp.sum(running[:-1] <= uniform * running[-1], dtype=jnp.int32)
