"""Quicker forms of two channels, for learners whose predictions are linear in their cues."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from nevidence.analysis.channels.base import Channel, Stream, fitting_in_cache
from nevidence.analysis.channels.taught import (
    BELIEF,
    Labelling,
    Regressing,
    Taught,
)
from nevidence.learners.base import linear_rule
from nevidence.learners.bayesian.linear import BayesianLinearRegression
from nevidence.loops import take

MAX_EFFECTS = 1_000_000
MAX_CUES = 4


def quickened(channel: Channel) -> Channel:
    """A channel that does the same sooner, if there is one."""
    if not isinstance(channel, Taught):
        return channel
    (contexts, cues), rule = channel.contexts.shape, linear_rule(channel.learner)
    kind: Any = None
    if rule and rule.cues_compete and isinstance(channel, Labelling):
        effects = channel.trials.size * channel.event_outcomes.shape[1] * contexts
        kind = DualLabelling if effects <= MAX_EFFECTS and contexts <= 4 * cues else None
    elif type(channel.learner) is BayesianLinearRegression and cues <= MAX_CUES:
        kind = Lines if isinstance(channel, Regressing) else None
    return kind(**vars(channel)) if kind else channel


class DualLabelling(Labelling):
    """A linear rule that updates its predictions, and keeps no weights.

    An error in one context moves the prediction in another by the salience of their shared cues.
    """

    def learned(self, language: Array, stream: Stream) -> tuple[Array, None]:
        rule, cues, present = self.learner.linear_rule(), self.contexts, self.event_outcomes
        salience, rate, absent_rate, target = (
            jnp.reshape(each, (1, -1))
            for each in (rule.salience, rule.rate, rule.absent_rate, rule.target)
        )
        shared = jnp.matmul(cues * salience, cues.T, precision="highest")
        events = self.trials.ravel()
        rows, present = take(self.event_contexts, events), take(present, events)
        rates = jnp.where(present != 0, rate, absent_rate) * (events >= 0)[:, None]
        effects, goals = rates[..., None] * take(shared, rows)[:, None], target * present

        def step(predictions: Array, place: Array) -> tuple[Array, None]:
            now = jnp.take(predictions, take(rows, place), axis=1, mode="clip")
            return predictions + (take(goals, place) - now)[:, None] * take(effects, place), None

        def epoch(_: Array, predictions: Array) -> Array:
            return jax.lax.scan(step, predictions, places)[0]

        places, zeros = self.drawn(language, stream), jnp.zeros_like(effects[0])
        return jax.lax.fori_loop(0, self.epochs, epoch, zeros).T, None

    def width(self) -> int:
        events = self.bottleneck * self.trials.shape[2]
        return fitting_in_cache(2 * len(self.contexts) * self.event_outcomes.shape[1] + 8 * events)


class Lines(Regressing):
    """Bayesian regression on a few cues, written out in scalars that vectorise over the chains."""

    def hand_on(self, language: Array, stream: Stream) -> tuple[Array, None]:
        learner, cues = self.learner, range(self.contexts.shape[1])
        pairs = [(i, j) for i in cues for j in range(i + 1)]

        def add(sums: Any, point: Array) -> tuple[Any, None]:
            x, y = take(self.contexts, point), take(language, point)
            terms = {(i, j): x[i] * x[j] for i, j in pairs}, [x[i] * y for i in cues]
            return jax.tree.map(jnp.add, sums, terms), None

        zero = jnp.zeros((), language.dtype)
        zeros = dict.fromkeys(pairs, zero), [zero] * len(cues)
        gram, pulls = jax.lax.scan(add, zeros, self.shown(stream))[0]
        gain, prior = self.epochs / learner.noise_variance, learner.prior_scale**-2
        factor = _cholesky({(i, j): gain * gram[i, j] + prior * (i == j) for i, j in pairs})
        # The noise of all examples adds Normal(0, noise² X'X) to X'y: a draw for each cue does.
        spread, noise = _cholesky(gram), [self.noise * stream.normal(BELIEF + 1 + i) for i in cues]
        means = jnp.broadcast_to(learner.prior_mean, len(cues))
        half: dict[int, Array] = {}
        for i in cues:
            pull = pulls[i] + sum(spread[i, k] * noise[k] for k in range(i + 1))
            pull = gain * pull + prior * means[i]
            half[i] = (pull - sum(factor[i, k] * half[k] for k in range(i))) / factor[i, i]
        weights: dict[int, Array] = {}
        for i in reversed(cues):
            drawn = half[i] + (0 if self.maximise else stream.normal(BELIEF + 1 + MAX_CUES + i))
            weights[i] = (drawn - sum(factor[k, i] * w for k, w in weights.items())) / factor[i, i]
        line = jnp.stack([weights[i] for i in cues])
        return jnp.matmul(line, self.contexts.T, precision="highest"), None

    def width(self) -> int:
        return fitting_in_cache(4 * (self.bottleneck + len(self.contexts)))


def _cholesky(matrix: dict[tuple[int, int], Array]) -> dict[tuple[int, int], Array]:
    """The factor of a lower triangle, given row by row. It may be singular."""
    factor: dict[tuple[int, int], Array] = {}
    for (i, j), value in sorted(matrix.items()):
        rest = value - sum(factor[i, k] * factor[j, k] for k in range(j))
        if i == j:
            factor[i, j] = jnp.sqrt(jnp.maximum(rest, 0))
        else:
            factor[i, j] = jnp.where(factor[j, j] > 0, rest / factor[j, j], 0)
    return factor
