"""NUTS for a NumPyro model as pure functions."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from numpyro import handlers
from numpyro.infer import hmc, init_to_feasible, util

from nevidence.errors import InputError, listing
from nevidence.learners.bayesian.priors import describe


class Sampler:
    """Warm-up and sampling share one loop over a flat vector, so the transition compiles once."""

    def __init__(
        self,
        model: Callable[[], Any],
        warmup: int,
        target_accept: float = 0.9,
        dense_mass: bool = False,
        guess: Mapping[str, tuple[Any, Any]] | None = None,
    ) -> None:
        def any_values() -> dict[str, Array]:
            placed = handlers.substitute(handlers.seed(model, 0), substitute_fn=init_to_feasible)
            trace = handlers.trace(placed).get_trace().values()
            latent = [s for s in trace if s["type"] == "sample" and not s["is_observed"]]
            if discrete := [s["name"] for s in latent if s["fn"].support.is_discrete]:
                raise InputError(f"NUTS cannot sample the discrete site {listing(discrete)}.")
            self.priors = {site["name"]: describe(site["fn"]) for site in latent}
            return util.unconstrain_fn(model, (), {}, {s["name"]: s["value"] for s in latent})

        sites, given = jax.eval_shape(any_values), guess or {}
        if not sites:
            raise InputError("The model has no site to sample.")
        if unknown := set(given) - set(sites):
            raise InputError(f"guess: the model has no site {listing(sorted(unknown))}.")
        (self.origin, self.unravel), (self.scale, _) = (
            ravel_pytree({n: jnp.full_like(s, given.get(n, (0, 1))[i]) for n, s in sites.items()})
            for i in (0, 1)
        )
        potential = jax.jit(lambda flat: util.potential_energy(model, (), {}, self.unravel(flat)))
        self._init, self._transition = hmc.hmc(potential, algo="NUTS")
        self._options = {
            "num_warmup": warmup,
            "target_accept_prob": target_accept,
            "dense_mass": dense_mass,
            "inverse_mass_matrix": jnp.diag(self.scale**2) if dense_mass else self.scale**2,
        }

    def start(self, key: PRNGKeyArray, radius: Any = 1.0) -> Any:
        start_key, key = jax.random.split(key)
        offset = jax.random.uniform(start_key, self.origin.shape, self.origin.dtype, -2, 2)
        return self._init(self.origin + self.scale * offset * radius, rng_key=key, **self._options)

    def advance(
        self, state: Any, steps: int
    ) -> tuple[Any, tuple[Float[Array, "step flat"], Bool[Array, " step"]]]:
        """The state after some steps, their unconstrained positions, and which diverged."""

        def step(state: Any, _: None) -> tuple[Any, tuple[Array, Array]]:
            state = self._transition(state)
            return state, (state.z, state.diverging)

        return jax.lax.scan(step, state, length=steps)
