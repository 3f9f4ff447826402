"""Two models of retrieval from memory in sentence comprehension (Nicenboim & Vasishth 2017).

Each gives the joint density of a response, 1 being correct, and a reading time. Below, f and S are
the lognormal density and survival function, and t is the reading time less the `shift`.

In a hierarchy the parameters vary over the rows. Those of the options are then a list of arrays,
and the loops over it compile to faster code than an axis of options does.
"""

import abc
import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.analysis.fitting.free import Free
from nevidence.analysis.fitting.model import PerRow, ResponseModel, Rows
from nevidence.analysis.fitting.study import Missing
from nevidence.errors import InputError
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.responses import Responses

if TYPE_CHECKING:
    from nevidence.analysis.fitting.samples import Samples

THRESHOLD = 10.0
LOG_ROOT_TAU = math.log(math.tau) / 2
FAR_TAIL = 12.0  # Standard deviations, beyond which float32's erfc underflows.


class Retrieval(ResponseModel):
    """A `response` from 1 to the number of options, and a shifted lognormal time `rt_ms`.

    Attributes:
        sigma: The standard deviation of log t.
        shift: The milliseconds spent on all but retrieval, psi. No time can be shorter.
    """

    remembers: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ("response", "rt_ms")
    response_columns: ClassVar[tuple[str, ...]] = columns

    sigma: Scalar = parameter(1.0, positive=True, kw_only=True)
    shift: Scalar = parameter(100.0, low=0, kw_only=True)

    @property
    @abc.abstractmethod
    def per_option(self) -> Float[Array, " option *row"]:
        """The parameter that has a value for each response."""

    @abc.abstractmethod
    def log_density(self, response: PerRow, log_time: PerRow) -> PerRow:
        """Of the response and log t."""

    def read(self, table: Responses) -> Rows:
        if self.per_option.ndim != 1 or len(self.per_option) < 2:
            raise InputError(f"{type(self).__name__} needs a value for each of 2 or more options.")
        times = table.numbers("rt_ms")
        table.refuse(times <= 0, "rt_ms", "is not above 0")
        response = table.numbers("response", 1, len(self.per_option), whole=True)
        return {"response": response, "rt_ms": times}

    def specialise(self, table: Responses, free: Mapping[str, Free]) -> Self:
        if "shift" not in free:
            early = self.read(table)["rt_ms"] <= float(self.shift)
            table.refuse(early, "rt_ms", f"is not above the shift of {float(self.shift):g}")
        return self

    def blank_responses(self, table: Responses) -> dict[str, Any]:
        return {"response": "1", "rt_ms": str(float(self.shift) + 1000)}

    def observed(self, rows: Rows) -> PerRow:
        return rows["rt_ms"]

    def log_likelihood(self, rows: Rows) -> PerRow:
        possible = rows["rt_ms"] > self.shift
        log_time = jnp.log(jnp.where(possible, rows["rt_ms"] - self.shift, 1))
        return jnp.where(
            possible, self.log_density(rows["response"], log_time) - log_time, -jnp.inf
        )

    def sample_hierarchy(
        self, responses: Any, *, by: str | None = None, missing: Missing = "error", **options: Any
    ) -> "Samples":
        """Sample the authors' hierarchical model, in which participants and items differ.

        The priors are theirs, so of this model only the number of options counts. `observed` and
        `replicates` are reading times, negative for an error.

        Args:
            responses: A table with `participant`, `response`, `rt_ms` and, optionally, `item`.
            by: As in `fit`.
            missing: As in `fit`.
            **options: `chains`, `warmup`, `draws`, `thin`, `target_accept` and `seed`, as in
                `sample_model`.

        Raises:
            LearningError: The draws fail their convergence checks.
        """
        from nevidence.analysis.models.retrieval_hierarchy import sample_hierarchy

        return sample_hierarchy(self, responses, by=by, missing=missing, **options)


class Race(Retrieval):
    """Every option races to a threshold b = 10, and the first to finish is the response.

    p(w, t) = f(t; b - alpha_w, sigma) prod over c != w of S(t; b - alpha_c, sigma).

    Attributes:
        activation: alpha, for each option.
    """

    activation: Float[Array, " option"] = parameter((4.0, 2.0, 2.0, 2.0))

    @property
    def per_option(self) -> Float[Array, " option *row"]:
        return self.activation

    def log_density(self, response: PerRow, log_time: PerRow) -> PerRow:
        total = -jnp.log(self.sigma) - LOG_ROOT_TAU
        for option, activation in enumerate(self.activation, 1):
            z = (log_time - THRESHOLD + activation) * (1 / self.sigma)
            total += jnp.where(response == option, -(z**2) / 2, log_survival(z))
        return total

    def predict(self, rows: Rows) -> PerRow:
        """The mean time: each option's own, times its chance to win under the length-biased f."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(48)
        gaps = (self.activation[None, :] - self.activation[:, None]) / self.sigma
        unbeaten = log_survival(gaps[..., None] + self.sigma + nodes[None, None])
        rivals = 1 - np.eye(len(gaps))[..., None]
        wins = jnp.sum(jnp.exp((rivals * unbeaten).sum(1)) * weights[None], 1) / weights.sum()
        mean = jnp.sum(wins * jnp.exp(THRESHOLD - self.activation + self.sigma**2 / 2))
        return jnp.full(rows["rt_ms"].shape, self.shift + mean)

    def simulate(self, rows: Rows, key: PRNGKeyArray) -> Rows:
        noise = jax.random.normal(key, (len(self.activation), *rows["rt_ms"].shape))
        pairs = zip(self.activation, noise, strict=True)
        log_times = jnp.stack([THRESHOLD - mean + self.sigma * own for mean, own in pairs])
        times = self.shift + jnp.exp(log_times.min(0))
        return rows | {"response": log_times.argmin(0) + 1.0, "rt_ms": times}


class DirectAccess(Retrieval):
    """Any option is retrieved equally fast. A wrong one is sometimes repaired, which takes time.

    p(1, t) = theta_1 f(t; mu_da, sigma) + (1 - theta_1) P_b f(t; mu_da + mu_b, sigma), and for an
    error, p(w, t) = theta_w (1 - P_b) f(t; mu_da, sigma).

    Attributes:
        retrieval: theta, the chance that each option is retrieved first.
        backtracking: P_b, the chance that a wrong retrieval is repaired.
        log_access: mu_da, the mean of log t without a repair.
        log_repair: mu_b, what a repair adds to it.
    """

    retrieval: Float[Array, " option"] = parameter((0.7, 0.1, 0.1, 0.1), simplex=True)
    backtracking: Scalar = parameter(0.5, low=0, high=1)
    log_access: Scalar = parameter(5.5)
    log_repair: Scalar = parameter(1.0, low=0)

    @property
    def per_option(self) -> Float[Array, " option *row"]:
        return self.retrieval

    def log_density(self, response: PerRow, log_time: PerRow) -> PerRow:
        (right, *wrong), correct = self.retrieval, response == 1
        error = sum(jnp.where(response == option, each, 0) for option, each in enumerate(wrong, 2))
        direct = jnp.where(correct, right, error * (1 - self.backtracking))
        repaired = jnp.where(correct, sum(wrong) * self.backtracking, 0)
        z = (log_time - self.log_access) / self.sigma
        late = jnp.where(correct, z - self.log_repair / self.sigma, z)
        least = jax.lax.stop_gradient(jnp.minimum(z**2, late**2))
        both = direct * jnp.exp((least - z**2) / 2) + repaired * jnp.exp((least - late**2) / 2)
        return jnp.log(both) - least / 2 - jnp.log(self.sigma) - LOG_ROOT_TAU

    def predict(self, rows: Rows) -> PerRow:
        """The mean time."""
        delay = (1 - self.retrieval[0]) * self.backtracking * jnp.expm1(self.log_repair)
        mean = jnp.exp(self.log_access + self.sigma**2 / 2) * (1 + delay)
        return jnp.full(rows["rt_ms"].shape, self.shift + mean)

    def simulate(self, rows: Rows, key: PRNGKeyArray) -> Rows:
        keys, shape = jax.random.split(key, 3), rows["rt_ms"].shape
        uniform = jax.random.uniform(keys[0], shape)
        first = sum(uniform >= edge for edge in itertools.accumulate(self.retrieval[:-1]))
        repaired = (first > 0) & jax.random.bernoulli(keys[1], self.backtracking, shape)
        noise = self.sigma * jax.random.normal(keys[2], shape)
        times = self.shift + jnp.exp(self.log_access + repaired * self.log_repair + noise)
        return rows | {"response": jnp.where(repaired, 0, first) + 1.0, "rt_ms": times}


@jax.custom_jvp
def log_survival(z: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Log P(Z > z) for a standard normal, with one logarithm where `log_ndtr` takes several."""
    far, inverse = z > FAR_TAIL, 1 / jnp.maximum(z, FAR_TAIL)
    u = inverse**2
    series = inverse * (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u)))) / math.sqrt(math.tau)
    scaled = jnp.where(far, series, erfc(z / math.sqrt(2)) / 2)
    return jnp.log(scaled) - jnp.where(far, z**2 / 2, 0)


@log_survival.defjvp
def _minus_hazard(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    value = log_survival(z := primals[0])
    return value, -jnp.exp(-(z**2) / 2 - LOG_ROOT_TAU - value) * tangents[0]
