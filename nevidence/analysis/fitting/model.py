"""What can be fitted: a model of one participant's rows in a table of responses."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import xlogy
from jax.scipy.stats import norm
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.special import gammaln

from nevidence.analysis.fitting.free import Free
from nevidence.parameters import Range, as_floats, parameter
from nevidence.tasks.responses import Responses

T = TypeVar("T")
Rows: TypeAlias = dict[str, Any]
"""Arrays whose first axis is the rows. A participant's rows are in order, and may be followed by
copies of the last as padding, so no row's result may depend on a later row."""
PerRow: TypeAlias = Float[Array, " row"]


class Constant(Generic[T]):
    """Holds arrays or names in a model's static field, where they are not parameters."""

    def __init__(self, value: T) -> None:
        self.value = value


class ResponseModel(eqx.Module):
    """Parameters, declared with `parameter`, and the probability of each response given them.

    `columns` are those that a table must have, and `response_columns` those that hold responses.
    A model that `remembers` predicts a row from the participant's earlier rows too. One that
    `reads_missing` is given the rows without a response as well, to learn from.
    """

    columns: ClassVar[tuple[str, ...]]
    response_columns: ClassVar[tuple[str, ...]]
    remembers: ClassVar[bool] = True
    reads_missing: ClassVar[bool] = False

    @abc.abstractmethod
    def read(self, table: Responses) -> Rows:
        """Check the table, and turn it into NumPy arrays."""

    @abc.abstractmethod
    def log_likelihood(self, rows: Rows) -> PerRow:
        """Of each response, given the earlier ones."""

    @abc.abstractmethod
    def predict(self, rows: Rows) -> PerRow:
        """The expected value of `observed`, for least squares and for figures."""

    @abc.abstractmethod
    def simulate(self, rows: Rows, key: PRNGKeyArray) -> Rows:
        """The rows, with responses drawn from the model."""

    def observed(self, rows: Rows) -> PerRow:
        return rows["response"]

    def blank_responses(self, table: Responses) -> dict[str, Any]:
        """Any valid cells for the response columns, to read a design that has none."""
        return dict.fromkeys(self.response_columns, "1")

    def specialise(self, table: Responses, free: Mapping[str, Free]) -> Self:
        """The same model, having worked out what those parameters, by full name, do not change."""
        return self

    def completed(self, free: Mapping[str, Any]) -> tuple[Self, Mapping[str, Any]]:
        """The model and its free parameters, with any that a likelihood needs and nobody gave."""
        return self, free

    def limits(self) -> dict[str, Range]:
        """Where the optimiser should stay, for some parameters by full name. No prior sees them."""
        return {}

    def meaning(self) -> str:
        """What a response stands for, where the table leaves that open."""
        return ""

    def check(self) -> None:
        """Raise `LearningError` if the predictions at these fitted values cannot be trusted."""

    def cells(self) -> int:
        """About how many numbers a gradient holds beyond a few for each row, to size batches."""
        return 0


class ProportionModel(ResponseModel):
    """`predict` is the probability of a yes, and the responses are binomial.

    A table has `yes` out of `trials`, or a `proportion` of `trials`, or one `response` a row.
    """

    response_columns: ClassVar[tuple[str, ...]] = ("yes", "proportion", "response")

    def blank_responses(self, table: Responses) -> dict[str, Any]:
        return {"yes" if "trials" in table else "response": "1"}

    def read_counts(self, table: Responses, labels: Sequence[str] = ()) -> Rows:
        """A `response` is 1 or 0, yes or no, true or false, or the first or second label."""
        if "response" in table and "yes" not in table and "proportion" not in table:
            words = dict(zip(map(str.casefold, labels), (1.0, 0.0), strict=False))
            words = (
                dict.fromkeys(["1", "1.0", "yes", "true"], 1.0)
                | dict.fromkeys(["0", "0.0", "no", "false"], 0.0)
                | words
            )
            yes = np.array([words.get(cell.casefold(), np.nan) for cell in table.text("response")])
            table.refuse(np.isnan(yes), "response", f"is none of {', '.join(words)}")
            if "trials" in table:
                why = "stands beside a single response. For counts, call that column yes"
                table.refuse(table.numbers("trials") != 1, "trials", why)
            trials = np.ones(len(table))
        else:
            trials = table.numbers("trials", 1, 1e9, whole=True)
            if "proportion" in table and "yes" not in table:
                yes = np.round(table.numbers("proportion", 0, 1) * trials)
            else:
                yes = table.numbers("yes", 0, whole=True)
                table.refuse(yes > trials, "yes", "is more than the trials")
            if "proportion" in table:
                gaps = abs(table.numbers("proportion", 0, 1) - yes / trials)
                table.refuse(gaps > 0.05 + 1e-9, "proportion", "is no share of that row's trials")
        return proportions(yes, trials)

    def log_likelihood(self, rows: Rows) -> PerRow:
        chance = self.predict(rows)
        chance = jnp.clip(chance, (tiny := jnp.finfo(chance.dtype).eps), 1 - tiny)
        each = xlogy(rows["response"], chance) + xlogy(1 - rows["response"], 1 - chance)
        return rows["log_ways"] + rows["trials"] * each

    def simulate(self, rows: Rows, key: PRNGKeyArray) -> Rows:
        yes = jax.random.binomial(key, rows["trials"], jnp.clip(self.predict(rows), 0, 1))
        return rows | proportions(yes, rows["trials"], jax.scipy.special.gammaln)


def proportions(yes: Any, trials: Any, log_gamma: Any = gammaln) -> Rows:
    ways = log_gamma(trials + 1) - log_gamma(yes + 1) - log_gamma(trials - yes + 1)
    return {"response": yes / trials, "trials": trials, "log_ways": ways}


class CurveModel(ResponseModel):
    """`predict` is the mean, and the responses are normal around it.

    Attributes:
        sd: Their standard deviation. By default it is fitted too. Least squares has no use for it.
    """

    sd: Any = parameter(None, positive=True, kw_only=True)

    def completed(self, free: Mapping[str, Any]) -> tuple[Self, Mapping[str, Any]]:
        if self.sd is not None:
            return self, free
        model = eqx.tree_at(lambda each: each.sd, self, as_floats(1), is_leaf=lambda x: x is None)
        return model, {**free, "sd": free.get("sd")}

    def log_likelihood(self, rows: Rows) -> PerRow:
        return norm.logpdf(rows["response"], self.predict(rows), self.sd)

    def simulate(self, rows: Rows, key: PRNGKeyArray) -> Rows:
        mean = self.predict(rows)
        return rows | {"response": mean + self.sd * jax.random.normal(key, mean.shape)}
