"""A model's loss, and a compiled descent on it by Optimistix's BFGS."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import optimistix as optx
from jaxtyping import Array, Float

from nevidence.analysis.fitting.model import Rows
from nevidence.analysis.fitting.space import Space
from nevidence.analysis.fitting.study import MODELS_KEPT

Method = Literal["likelihood", "least_squares", "posterior_mode"]

CONVERGED = 1e-3  # The log likelihood that a Newton step may still promise.


def loss(space: Space, method: Method, z: Array, chosen: Array, data: Rows) -> Float[Array, ""]:
    """Least squares is a normal likelihood whose variance takes its best value."""
    values, weights = space.values(z, chosen), data["_weights"]
    rows = {name: each for name, each in data.items() if not name.startswith("_")}
    if method != "least_squares":
        each = space.each_unit("log_likelihood", values, rows)
        prior = space.log_prior(values) if method == "posterior_mode" else 0
        return -jnp.sum(jnp.where(weights > 0, each, 0)) - prior
    misses, count = (
        space.each_unit("predict", values, rows) - data["_target"],
        weights.sum(),
    )
    floor = 1e-14 * jnp.sum(weights * data["_target"] ** 2) + 1e-300  # For a perfect fit.
    return count / 2 * (jnp.log(2 * jnp.pi * (jnp.sum(weights * misses**2) + floor) / count) + 1)


@functools.lru_cache(MODELS_KEPT)
def descent(space: Space, method: Method) -> Callable[..., Any]:
    """From each start, move along the columns of its `basis` for at most so many `steps`.

    It stops sooner where a step promises under `least`. It returns the end, the loss and gradient
    there, the inverse Hessian that BFGS has learned, and whether it was cut short.
    """
    return jax.jit(jax.vmap(functools.partial(_descend, space, method)))


def _descend(
    space: Space,
    method: Method,
    data: Rows,
    z: Array,
    chosen: Array,
    basis: Array,
    steps: Array,
    least: Array,
) -> Any:
    def shifted(shift: Array, _: None) -> tuple[Array, None]:
        return loss(space, method, z + basis @ shift, chosen, data), None

    if not space.dimensions:
        return z, shifted(z, None)[0], z, basis, False
    solver, shift = _BFGS(), jnp.zeros_like(z)
    fixed: dict[str, Any] = {"args": None, "options": {}, "tags": frozenset()}
    state = solver.init(
        shifted, shift, f_struct=jax.ShapeDtypeStruct((), z.dtype), aux_struct=None, **fixed
    )
    step = functools.partial(solver.step, shifted, **fixed)

    def is_promising(shift: Array, state: Any) -> Array:
        return -state.f_info.grad @ (state.y_eval - shift) > least  # The next step, as planned.

    def unfinished(carry: tuple[Array, Array, Any]) -> Array:
        return (carry[0] == 0) | ((carry[0] < steps) & is_promising(*carry[1:]))

    def advance(carry: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
        return carry[0] + 1, *step(y=carry[1], state=carry[2])[:2]

    _, shift, state = jax.lax.while_loop(unfinished, advance, (jnp.int32(0), shift, state))
    info = state.f_info
    inverse = info.hessian_inv.as_matrix()
    return z + basis @ shift, info.f, info.grad, inverse, is_promising(shift, state)


class _Search(optx.AbstractSearch):
    """Armijo backtracking whose steps also grow where the loss curves down and BFGS stalls."""

    def init(self, y: Any, f_info_struct: Any) -> Array:
        return jnp.ones(())

    def step(
        self, first_step: Any, y: Any, y_eval: Any, f_info: Any, f_eval_info: Any, state: Any
    ) -> Any:
        promised, change = f_info.grad @ (y_eval - y), f_eval_info.f - f_info.f
        accept = first_step | (change <= 1e-4 * promised)
        size = jnp.where(
            accept, jnp.where(~first_step & (change < promised), 3 * state, 1), state / 3
        )
        return size, accept, optx.RESULTS.successful, size


class _BFGS(optx.AbstractBFGS):
    rtol: float = 0
    atol: float = 0
    norm: Any = optx.max_norm
    use_inverse: bool = True
    descent: Any = optx.NewtonDescent()
    search: Any = _Search()
    verbose: Any = lambda **_: None
