"""Sample any NumPyro model of responses, and keep what checking and comparing it needs."""

import dataclasses
import functools
import hashlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Array, Float
from numpyro import handlers
from numpyro.infer import util

from nevidence.analysis.fitting.likelihood import complete
from nevidence.analysis.fitting.loo import Loo, psis_loo
from nevidence.analysis.fitting.study import Digest
from nevidence.engine import devices
from nevidence.errors import InputError, LearningError, whole_number
from nevidence.learners.bayesian.diagnostics import LENGTHS, check, convergence, relative_efficiency
from nevidence.learners.bayesian.nuts import Sampler
from nevidence.progress_bar import progress

SEGMENT = 50
REPLICATES = 200
MAX_STARTS = 50
MAX_POINTWISE = 120_000_000


@dataclass(frozen=True, eq=False)
class Samples:
    """Draws from a posterior that passed its convergence checks.

    Attributes:
        posterior: Each parameter over (chain, draw, ...).
        log_likelihood: Of each row, for every draw or, in a large table, evenly spaced ones.
        observed: Each row's observed value.
        replicates: That value in data sets simulated from the posterior.
        statistics: The worst `r_hat`, the least `ess` of any bulk or tail, the `divergences`, and
            the `seconds` taken.
        priors: Each sampled site's.
        table: The responses.
        notes: What was skipped.
    """

    posterior: xr.Dataset
    log_likelihood: Float[np.ndarray, "chain draw row"] = field(repr=False)
    observed: Float[np.ndarray, " row"] = field(repr=False)
    replicates: Float[np.ndarray, "replicate row"] = field(repr=False)
    statistics: dict[str, float]
    priors: dict[str, str]
    digest: Digest = field(repr=False)
    table: pd.DataFrame | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()

    @functools.cached_property
    def parameters(self) -> pd.DataFrame:
        """The mean, sd, central 95% interval, R-hat, and bulk and tail sample size of each."""
        parts = []
        for name, site in self.posterior.items():
            values = site.values.reshape(*site.shape[:2], -1).astype(float)
            places = [
                [str(site[d].values[i]) for d, i in zip(site.dims[2:], at, strict=True)]
                for at in np.ndindex(site.shape[2:])
            ]
            labels = [f"{name}[{','.join(place)}]" if place else name for place in places]
            low, high = np.quantile(values, [0.025, 0.975], (0, 1))
            r_hat, ess, tail = convergence(values)
            about = {
                "mean": values.mean((0, 1)),
                "sd": values.std((0, 1)),
                "low": low,
                "high": high,
            }
            about |= {"r_hat": r_hat, "ess": ess, "ess_tail": tail}
            parts.append(pd.DataFrame({"parameter": labels, **about}))
        return pd.concat(parts, ignore_index=True)

    @functools.cached_property
    def loo(self) -> Loo:
        """Leave-one-out cross-validation over the rows, by Pareto-smoothed importance sampling."""
        sites = [each.values.reshape(*each.shape[:2], -1) for each in self._thinned.values()]
        efficiency = relative_efficiency(np.concatenate(sites, 2)) if len(sites[0]) > 1 else 1
        return psis_loo(self.log_likelihood.reshape(-1, len(self.observed)), efficiency)

    @property
    def _thinned(self) -> xr.Dataset:
        thin = self.posterior.sizes["draw"] // self.log_likelihood.shape[1]
        return self.posterior.isel(draw=slice(0, thin * self.log_likelihood.shape[1], thin))

    def to_arviz(self) -> xr.DataTree:
        """The groups that ArviZ expects. Version 1 reads this as it is; for version 0, call
        `arviz.from_datatree`. If the log likelihood is thinned, so is the posterior."""
        posterior = self._thinned.assign_attrs(priors=str(self.priors))
        axes, steps = ("chain", "draw", "row"), posterior[["chain", "draw"]].coords
        groups = {
            "posterior": posterior,
            "log_likelihood": xr.Dataset({"response": (axes, self.log_likelihood)}, steps),
            "observed_data": xr.Dataset({"response": ("row", self.observed)}),
            "posterior_predictive": xr.Dataset(
                {"response": (axes, self.replicates[None])},
                {"chain": [0], "draw": range(len(self.replicates))},
            ),
        }
        return xr.DataTree.from_dict(groups)

    def about(
        self,
        table: pd.DataFrame,
        digest: Digest,
        notes: Sequence[str],
        axes: Mapping[str, str],
        coordinates: Mapping[str, Any],
    ) -> "Samples":
        """With its table, and a name for the first own axis of some sites."""
        sites = {
            n: site.rename({site.dims[2]: axes[str(n)]}) if n in axes else site
            for n, site in self.posterior.items()
        }
        posterior = xr.Dataset(sites).assign_coords(coordinates)
        return dataclasses.replace(
            self, posterior=posterior, table=table, digest=digest, notes=tuple(notes)
        )


@devices.on_host()
def sample_model(
    model: Callable[[], Float[Array, " row"] | None],
    *,
    observed: Float[np.ndarray, " row"],
    replicate: Callable[[Array], Float[Array, " row"]],
    hidden: Sequence[str] = (),
    chains: int = 4,
    warmup: int = 500,
    draws: int = 1000,
    thin: int = 1,
    target_accept: float = 0.9,
    dense_mass: bool = False,
    guess: Mapping[str, tuple[Any, Any]] | None = None,
    seed: int = 0,
) -> Samples:
    """Sample a NumPyro model of your own by NUTS, with a chain on each core.

    Args:
        model: Takes no arguments. It returns the log likelihood of each row, or declares the
            responses with `obs=`, or does both. Either way they count once.
        observed: One number for each row, for posterior predictive checks.
        replicate: From a key, simulates those numbers. It samples the same sites as `model`.
        hidden: Sites to leave out of the result, though not out of the checks.
        chains: Independent chains.
        warmup: Adaptation steps of each chain.
        draws: Draws kept from each chain. Two or four times as many, if the checks need them.
        thin: Transitions for each draw kept, which saves memory where a chain mixes slowly. A
            divergence counts in any of them.
        target_accept: The acceptance rate to adapt to. Raise it if transitions diverge.
        dense_mass: Adapt to correlations, which suits models with few parameters.
        guess: The rough posterior mean and standard deviation of some sites, on their unconstrained
            scale; (0, 1) for the others. Chains start within two of those deviations, and adapt
            from them, which shortens the warm-up.
        seed: The seed.

    Raises:
        LearningError: R-hat, the effective sample size or a divergence fails the checks.
    """
    chains, warmup, draws = (
        whole_number(n, v, low, 100_000)
        for n, v, low in (("chains", chains, 1), ("warmup", warmup, 10), ("draws", draws, 32))
    )
    if not isinstance(target_accept, float) or not 0 < target_accept < 1:
        raise InputError(f"target_accept must be between 0 and 1, not {target_accept!r}.")
    started, keys = (
        time.perf_counter(),
        jax.random.split(jax.random.key(whole_number("seed", seed, 0, 2**32 - 1)), chains + 1),
    )
    if (observed := np.asarray(observed)).ndim != 1 or not np.isfinite(observed).all():
        raise InputError("observed must be a flat array, with a finite number for each row.")
    model = complete(model, observed)
    sampler = Sampler(model, warmup, target_accept, dense_mass, guess)
    stride = whole_number("thin", thin, 1, 1000)
    for positions, divergences in _run(sampler, keys[1:], warmup, draws, stride):
        statistics, failure = check(positions, divergences)
        if not failure or divergences:  # More draws cannot undo a divergence.
            break
    draws = positions.shape[1]
    if failure:
        raise LearningError(f"The {failure}, or target_accept.")
    statistics["seconds"] = time.perf_counter() - started

    def under(
        function: Callable[..., Any], flat: Array, *arguments: Any
    ) -> tuple[Any, dict[str, Array]]:
        given = handlers.substitute(
            function, util.constrain_fn(model, (), {}, sampler.unravel(flat))
        )
        with handlers.trace() as trace:
            result = given(*arguments)
        kept = (
            s
            for s in trace.values()
            if s["type"] == "deterministic" or (s["type"] == "sample" and not s["is_observed"])
        )
        return result, {site["name"]: site["value"] for site in kept if site["name"] not in hidden}

    def mapped(function: Callable[..., Any], *inputs: Any) -> Any:
        size = max(1, 2**16 // len(observed))
        return jax.device_get(
            jax.jit(lambda xs: jax.lax.map(lambda x: function(*x), xs, batch_size=size))(inputs)
        )

    flat, thin = (
        positions.reshape(chains * draws, -1),
        -(-chains * draws * len(observed) // MAX_POINTWISE),
    )
    thin = min(thin, draws)
    sites = mapped(lambda z: under(model, z)[1], flat)
    some = positions[:, : draws // thin * thin : thin].reshape(-1, flat.shape[1])
    pointwise = mapped(lambda z: under(model, z)[0].astype(jnp.float32), some).reshape(
        chains, -1, len(observed)
    )
    few = flat[np.linspace(0, len(flat) - 1, REPLICATES).astype(int)]
    replicates = mapped(
        lambda z, key: under(replicate, z, key)[0].astype(jnp.float32),
        few,
        jax.random.split(keys[0], REPLICATES),
    )
    variables = {
        name: (
            ("chain", "draw", *(f"{name}_dim_{i}" for i in range(each.ndim - 1))),
            each.reshape(chains, draws, *each.shape[1:]),
        )
        for name, each in sites.items()
    }
    posterior = xr.Dataset(variables, {"chain": range(chains), "draw": range(draws)})
    digest = {"observed": hashlib.sha256(observed.astype(float).tobytes()).hexdigest()}
    about = statistics, sampler.priors, Digest(digest, {})
    return Samples(posterior, pointwise, observed, replicates, *about)


def _run(
    sampler: Sampler, keys: Array, warmup: int, draws: int, thin: int
) -> Iterator[tuple[Float[np.ndarray, "chain draw flat"], int]]:
    """The draws so far, and their divergences, at each of the `LENGTHS`.

    Each chain has a thread.
    """
    start = jax.jit(sampler.start)
    advance = jax.jit(functools.partial(sampler.advance, steps=SEGMENT))

    def possible(key: Array) -> Any:
        for attempt in range(MAX_STARTS):
            state = start(jax.random.fold_in(key, attempt) if attempt else key, 0.9**attempt)
            if np.isfinite(state.potential_energy) and np.isfinite(state.z_grad).all():
                return state
        raise LearningError("The model has no finite density and gradient at any start.")

    states = [*map(possible, keys)]
    parts, divergences, done = [], 0, -warmup
    for length in (draws * each for each in LENGTHS):
        firsts = range(done, length * thin, SEGMENT)
        for first in progress(firsts, len(firsts), "Sampling"):
            results = devices.in_parallel(lambda one: jax.block_until_ready(advance(one)), states)
            states, found = map(list, zip(*results, strict=True))
            positions, diverged = map(np.stack, zip(*found, strict=True))
            steps, done = first + np.arange(SEGMENT), first + SEGMENT
            parts.append(positions[:, (steps >= 0) & (steps % thin == 0)])
            divergences += int(diverged[:, steps >= 0].sum())
        yield np.concatenate(parts, 1)[:, :length], divergences
