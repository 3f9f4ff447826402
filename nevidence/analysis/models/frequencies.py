"""How often people produce a variant, given how often they saw it."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from nevidence.analysis.fitting.model import PerRow, ResponseModel, Rows
from nevidence.errors import InputError, flag, whole_number
from nevidence.learners.bayesian.beta_binomial import BetaBinomial
from nevidence.tasks.responses import Responses

MAX_DRAWS = 1_000_000


class Frequencies(ResponseModel):
    """A person sees a variant `observed` times in `shown`, and has it `produced` times in `trials`.

    They draw its share from the learner's posterior, so that `produced` is beta-binomial.
    Reali & Griffiths (2009).

    Attributes:
        learner: The prior.
        maximise: They take the posterior's mean, its mode over log odds, and draw no share.
        shown: For a table without this column.
        trials: For a table without this column. By default, as many as were shown.
    """

    remembers: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ("observed",)
    response_columns: ClassVar[tuple[str, ...]] = ("produced",)
    learner: BetaBinomial = eqx.field(default_factory=BetaBinomial)
    maximise: bool = eqx.field(default=False, static=True)
    shown: int = eqx.field(default=10, static=True)
    trials: int | None = eqx.field(default=None, static=True)

    def __check_init__(self) -> None:
        if not isinstance(self.learner, BetaBinomial):
            raise InputError(f"Frequencies needs a BetaBinomial learner, not {self.learner!r}.")
        flag("maximise", self.maximise)
        whole_number("shown", self.shown, 1, MAX_DRAWS)
        if self.trials is not None:
            whole_number("trials", self.trials, 1, MAX_DRAWS)

    def read(self, table: Responses) -> Rows:
        def total(column: str, otherwise: Any) -> Any:
            return table.numbers(column, 1, MAX_DRAWS, whole=True) if column in table else otherwise

        observed, produced = (table.numbers(c, 0, whole=True) for c in ("observed", "produced"))
        shown = total("shown", self.shown) + 0 * observed
        trials = total("trials", shown if self.trials is None else self.trials) + 0 * observed
        table.refuse(observed > shown, "observed", "is more than were shown: set `shown`")
        table.refuse(produced > trials, "produced", "is more than the trials: set `trials`")
        return {"seen": observed, "shown": shown, "response": produced, "trials": trials}

    def log_likelihood(self, rows: Rows) -> PerRow:
        counts = (rows[name] for name in ("seen", "shown", "response", "trials"))
        return self.learner.log_reproduction(*counts, maximise=self.maximise)  # type: ignore[misc]

    def predict(self, rows: Rows) -> PerRow:
        alpha = self.learner.alpha
        return rows["trials"] * (rows["seen"] + alpha / 2) / (rows["shown"] + alpha)

    def simulate(self, rows: Rows, key: PRNGKeyArray) -> Rows:
        (belief, production), half = jax.random.split(key), self.learner.alpha / 2
        share = self.predict(rows) / rows["trials"]
        if not self.maximise:
            share = jax.random.beta(
                belief, rows["seen"] + half, rows["shown"] - rows["seen"] + half
            )
        produced = jax.random.binomial(production, rows["trials"], jnp.clip(share, 0, 1))
        return rows | {"response": produced}
