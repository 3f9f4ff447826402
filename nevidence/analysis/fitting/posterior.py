"""Bayesian and hierarchical fits of a response model, in NumPyro."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from nevidence.analysis.fitting.free import Free, FreeSpec
from nevidence.analysis.fitting.model import ResponseModel
from nevidence.analysis.fitting.samples import Samples, sample_model
from nevidence.analysis.fitting.study import Missing, Study, in_float64
from nevidence.errors import InputError, listing


@in_float64
def sample(
    model: ResponseModel,
    responses: Any,
    free: FreeSpec,
    *,
    hierarchical: bool | Sequence[str] = False,
    centred: bool | Sequence[str] = False,
    by: str | None = None,
    missing: Missing = "error",
    **options: Any,
) -> Samples:
    """Sample the posterior of a model's free parameters. A failed convergence check is an error.

    A parameter without a prior of its own is uniform between its bounds, or else has a broad prior
    around the model's value. A hierarchical parameter's prior is that of the group's median; on the
    unconstrained scale, participants are normal around it with a spread of HalfNormal(1).

    Args:
        model: As in `fit`.
        responses: As in `fit`.
        free: As in `fit`.
        hierarchical: The parameters that differ between participants, or True for all. The others
            are shared.
        centred: Those to sample in the centred form, which suits participants with many trials.
        by: As in `fit`.
        missing: As in `fit`.
        **options: `chains`, `warmup`, `draws`, `target_accept` and `seed`, as in `sample_model`.
    """
    study = Study(model, responses, free, by, True, missing)
    space, units = study.space, len(study.groups)
    varying, direct = (
        _chosen(n, x, space.free) for n, x in (("hierarchical", hierarchical), ("centred", centred))
    )
    if set(direct) - set(varying) and (centred is not True or not varying):
        raise InputError("centred applies only to parameters that are hierarchical.")
    if not space.free or (varying and units < 2):
        raise InputError(
            "Sampling needs a free parameter, and a hierarchy two or more participants."
        )
    rows, real = (
        {name: jax.device_put(each[0]) for name, each in study.rows.items()},
        study.places[1:],
    )

    def draw_values() -> Float[Array, "*unit value"]:
        parts = [
            _each_unit(f, units, f.name in direct)
            if f.name in varying
            else jnp.ravel(numpyro.sample(f.name, f.prior()))
            for f in space.free
        ]
        if not varying:
            return jnp.concatenate(parts)
        each = jnp.concatenate([jnp.broadcast_to(p, (units, p.shape[-1])) for p in parts], -1)
        return each if len(study.owners) == units else each[study.owners]

    def apply(method: str, values: Array, *more: Any) -> Any:
        def one(values: Array, *given: Any) -> Any:
            return getattr(space.fill(values), method)(*given)

        return jax.vmap(one, (0 if varying else None, *[0] * (1 + len(more))))(values, rows, *more)

    def joint() -> Float[Array, " row"]:
        return apply("log_likelihood", draw_values())[real]

    def replicate(key: Array) -> Float[Array, " row"]:
        simulated = apply("simulate", draw_values(), jax.random.split(key, len(study.owners)))
        return jax.vmap(space.model.observed)(simulated)[real]

    hidden = [f"{name}_offset" for name in varying]
    # A learning rate diverges at the usual starts, between 0.14 and 7.
    small = [f for f in space.free if f.allowed[:2] == (0, np.inf) and np.all(f.start > 0)]
    guess = {f.name: (np.log(f.start), 1) for f in small if np.all(f.start < 0.5)}
    options = {"dense_mass": not varying, "guess": guess, **options}
    found = sample_model(
        joint,
        replicate=replicate,
        observed=study.observed()[study.places],
        hidden=hidden,
        **options,
    )
    found = dataclasses.replace(found, priors={**found.priors, **space.priors})
    axes = {f"{name}_each": study.key for name in varying}
    return found.about(
        study.table.cells,
        study.digest,
        study.notes,
        axes,
        {study.key: study.groups} if varying else {},
    )


def _chosen(setting: str, given: bool | Sequence[str], free: list[Free]) -> list[str]:
    names = [each.name for each in free]
    if isinstance(given, bool):
        return names * given
    if isinstance(given, str) or set(given) - set(names):
        raise InputError(f"{setting} must be true, false or a list from {listing(names)}.")
    return [*given]


def _each_unit(free: Free, units: int, centred: bool) -> Float[Array, "unit element"]:
    prior = free.prior()
    transform = dist.biject_to(prior.support)
    # Where there is no bound to set a scale, the model's own value does.
    scale = np.maximum(abs(free.start), 1) if free.allowed[:2] == (-np.inf, np.inf) else 1
    centre = transform.inv(numpyro.sample(free.name, prior))
    shape = jnp.shape(centre)
    spread = scale * numpyro.sample(
        f"{free.name}_spread", dist.HalfNormal(np.ones(shape)).to_event()
    )
    around = (centre[None], spread[None]) if centred else (0, 1)
    own = numpyro.sample(
        f"{free.name}_offset", dist.Normal(*around).expand((units, *shape)).to_event()
    )
    values = jax.vmap(transform)(own if centred else centre[None] + spread[None] * own)
    return numpyro.deterministic(f"{free.name}_each", values).reshape(units, -1)
