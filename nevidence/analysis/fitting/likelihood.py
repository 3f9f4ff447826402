"""Find the likelihood in a user's NumPyro model, and have it counted exactly once.

A model may return each row's log likelihood, declare it with `obs=` or `numpyro.factor`, or both.
"""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.extend.core import Var
from jaxtyping import Array, Float
from numpyro import handlers
from numpyro.infer import init_to_uniform

from nevidence.errors import InputError, listing

Model = Callable[[], Any]
POINTS = 12
MAX_SUBSETS = 1 << 14


def complete(model: Model, observed: Float[np.ndarray, " row"]) -> Model:
    """A model whose density holds the likelihood once, and which returns it for each row."""
    rows, data = len(observed), dict[str, Any]()

    def probe(key: Array) -> tuple[Any, list[Array]]:
        with handlers.trace() as trace:
            start = init_to_uniform(radius=1)
            returned = handlers.substitute(handlers.seed(model, key), substitute_fn=start)()
        sites = [site for site in trace.values() if site.get("is_observed")]
        data.update({s["name"]: None if _is_factor(s) else s["value"] for s in sites})
        is_rows = hasattr(returned, "shape") and returned.size == rows
        return jnp.ravel(returned) if is_rows else None, [*map(_log_density, sites)]

    graph, (returned, terms) = jax.make_jaxpr(probe, return_shape=True)(jax.random.key(0))
    sizes = {name: each.size for name, each in zip(data, terms, strict=True)}
    declared = [n for n, value in data.items() if value is not None and _among(value, observed)]
    if returned is None:
        groups = declared, [name for name, value in data.items() if value is not None], [*data]
        for names in (*groups, *([name] for name in data)):
            if sum(map(sizes.__getitem__, names)) == rows:
                return _from_sites(model, names)
        raise InputError(
            f"The model must give a log likelihood for each of the {rows:,} rows of `observed`: "
            "return them as one array, or declare the responses with obs=."
        )
    own, *others = (_ancestors(graph.jaxpr, each) for each in graph.jaxpr.outvars)
    sources = {name: found for name, found in zip(data, others, strict=True) if data[name] is None}
    if own and any(own[0] in found for found in sources.values()):  # A factor is made from it.
        return lambda: jnp.ravel(model())
    keys = jax.random.split(jax.random.key(0), POINTS)
    values, terms = jax.device_get(jax.jit(jax.vmap(probe))(keys))
    if not np.ptp(values, axis=0).any() and sum(map(sizes.__getitem__, declared)) == rows:
        return _from_sites(model, declared)  # It returns the responses, as `numpyro.sample` does.
    if _is_a_sum(values.sum(1, float), [each.sum(1, float) for each in terms]):
        return lambda: jnp.ravel(model())
    by_row = [n for n, found in sources.items() if any(rows in v.aval.shape for v in found)]
    if unclear := declared + by_row:
        raise InputError(
            f"The model returns other values than the log likelihood of {listing(unclear)}, so the "
            "data might count twice. Declare all responses with obs=, and return nothing; or add "
            "numpyro.factor('responses', returned.sum())."
        )

    def counted() -> Float[Array, " row"]:
        each = jnp.ravel(model())
        numpyro.factor("_returned", each.sum())
        return each

    return counted


def _from_sites(model: Model, names: list[str]) -> Model:
    def pointwise() -> Float[Array, " row"]:
        with handlers.trace() as trace:
            model()
        return jnp.concatenate([_log_density(trace[name]) for name in names])

    return pointwise


def _is_factor(site: dict[str, Any]) -> bool:
    return isinstance(getattr(site["fn"], "base_dist", site["fn"]), dist.Unit)


def _log_density(site: dict[str, Any]) -> Float[Array, " element"]:
    distribution = site["fn"]
    while isinstance(distribution, dist.Independent):
        distribution = distribution.base_dist
    return jnp.ravel(distribution.log_prob(site["value"]))


def _among(values: Any, observed: np.ndarray) -> bool:
    """Whether a site's data could be some of the responses."""
    if isinstance(values, jax.core.Tracer):
        return values.size == observed.size
    return bool(np.isin(np.float32(values), np.float32(observed)).all())


def _ancestors(graph: Any, output: Any) -> list[Any]:
    """The variables that an output is computed from, starting with itself."""
    found = {output: None} if isinstance(output, Var) else {}
    for equation in reversed(graph.eqns):
        if any(each in found for each in equation.outvars):
            found |= {each: None for each in equation.invars if isinstance(each, Var)}
    return [*found]


def _is_a_sum(total: Float[np.ndarray, " point"], terms: list[np.ndarray]) -> bool:
    """Whether some of the terms add up to the total at every point, but for a constant."""
    finite = np.isfinite([total, *terms]).all(0)
    if terms and finite.sum() < 2:
        raise InputError("The model's density is not finite at most of the values tried.")
    sizes = range(len(terms), 0, -1) if len(terms) > 14 else range(1, len(terms) + 1)
    subsets = (some for size in sizes for some in itertools.combinations(terms, size))
    for some in itertools.islice(subsets, MAX_SUBSETS):
        gaps, scale = (np.sum(some, 0)[finite] - total[finite]), abs(total[finite])
        rounding = 1e-4 * (scale + abs(gaps))
        if (gaps - rounding).max() <= (gaps + rounding).min():
            return True
    return False
