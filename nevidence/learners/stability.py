"""When an online learner diverges.

A linear rule is judged beforehand: an event scales its own error by 1 - rate * load, where its load
is the summed salience of its cues. Any learner is judged afterwards, by its predictions.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from nevidence.errors import LearningError
from nevidence.learners.base import OnlineLearner, linear_rule

STABLE = 2 + 1e-6
RUNAWAY = 10


def diverges(learner: str, load: float) -> LearningError:
    return LearningError(
        f"{learner} diverges: the cues of one event have a summed salience of {load:.4g}, "
        f"so the largest safe rate is {2 / load:.4g}."
    )


def ran_away(learner: str) -> LearningError:
    return LearningError(
        f"{learner} diverges: its predictions are not finite, or are over {RUNAWAY} times what "
        "its events could teach. Lower its rate."
    )


def ceiling(
    learner: OnlineLearner,
    cues: Float[Any, "event cue"],
    outcomes: Float[Any, "event outcome"],
    steps: Any,
) -> Float[Array, ""]:
    """The largest prediction that is sound after so many steps through such events.

    Two steps on the heaviest event show where the learner is heading. If its changes shrink, that
    is an asymptote, which may be far above the outcomes. If they do not, as in a learner that
    counts, it may grow in proportion to the steps. Only faster growth is divergence.
    """
    if learner.checks_divergence:
        return jnp.asarray(jnp.finfo(jnp.zeros(()).dtype).max)
    learner, cues, outcomes = jax.tree.map(_constant, (learner, cues, outcomes))
    cues, outcomes = jnp.asarray(cues, float), abs(jnp.asarray(outcomes, float)).max(0)
    scale = jnp.maximum(outcomes.max(initial=1), abs(cues).max())
    if rule := linear_rule(learner):
        scale *= 1 if rule.cues_compete else abs(cues).sum(1).max(initial=1)  # Each learns it all.
        return RUNAWAY * scale * abs(jnp.asarray(rule.target)).max(initial=1)
    heaviest = cues[jnp.argmax((cues**2).sum(1))]

    def step(state: Any, _: None) -> tuple[Any, Array]:
        return learner.step(state, heaviest, outcomes)[0], learner.predict(state, heaviest)

    start = jax.tree.map(
        lambda x: jnp.asarray(x, jnp.result_type(x)), learner.init(len(heaviest), len(outcomes))
    )
    before, once, twice = jax.lax.scan(step, start, length=3)[1] * 1.0
    change = once - before
    shrinkage = 1 - (twice - once) / jnp.where(change == 0, 1, change)
    reach = abs(before) + abs(change) / jnp.maximum(shrinkage, 1 / jnp.maximum(steps, 1))
    return RUNAWAY * jnp.maximum(scale, reach.max())


def unless_diverged(predictions: Float[Array, "*any"], most: Array) -> Float[Array, "*any"]:
    """All become NaN, which every verb reports, if one is over the `ceiling`."""
    return jnp.where((abs(predictions) <= most).all(), predictions, jnp.nan)


def _constant(leaf: Any) -> Any:
    return jax.lax.stop_gradient(leaf) if isinstance(leaf, jax.Array) else leaf
