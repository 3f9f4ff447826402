"""What a prior does to an estimate, and why marginal likelihood favours a simple model.

After three heads in three tosses, the most likely chance of heads is 1. Under a Beta(2, 2) prior
the most probable is 0.8. A coin of unknown bias fits any tosses at least as well as a fair one, but
it spreads its probability over all of them, so the fair coin wins where it fits well enough. Every
reference is a closed form.
"""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import nevidence as ne

PRIOR = (2.0, 2.0)
MAX_TOSSES = 200
COLOURS = {"fair": "#0072B2", "unknown_bias": "#E69F00"}


class Coin(ne.ProportionModel):
    columns: ClassVar[tuple[str, ...]] = ("yes", "trials")

    chance: float = ne.parameter(0.5, low=0, high=1)

    def read(self, table: Any) -> dict[str, Any]:
        return self.read_counts(table)

    def predict(self, rows: dict[str, Any]) -> Any:
        return jnp.full_like(rows["trials"], self.chance)


def run(tosses: int = 20, heads: int = 12, seed: int = 0, particles: int = 512) -> ne.Report:
    whole = isinstance(tosses, int) and isinstance(heads, int)
    if not (whole and 0 <= heads <= tosses and 1 <= tosses <= MAX_TOSSES):
        raise ne.InputError(
            f"tosses must be a whole number from 1 to {MAX_TOSSES}, and heads one from 0 to tosses."
        )
    three, prior = pd.DataFrame({"yes": [3], "trials": [3]}), {"chance": dist.Beta(*PRIOR)}
    outcomes = pd.DataFrame({"yes": range(tosses + 1), "trials": tosses})
    fits = {
        "mle": ne.fit(Coin(), three, ["chance"], seed=seed),
        "map": ne.fit(Coin(), three, prior, method="posterior_mode", seed=seed),
        "unknown_bias": ne.fit(Coin(), outcomes.loc[[heads]], ["chance"], seed=seed),
    }
    free = {"fair": {}, "unknown_bias": {"chance": dist.Uniform(0.0, 1.0)}}
    exact = {
        "fair": stats.binom.pmf(outcomes["yes"], tosses, 0.5),
        "unknown_bias": np.full(tosses + 1, 1 / (tosses + 1)),
    }
    evidence = pd.concat(
        ne.marginal_likelihood(Coin(), outcomes, own, by="yes", particles=particles, seed=seed)
        .summary[["log_evidence", "se"]]
        .assign(model=name, heads=outcomes["yes"], exact=np.log(exact[name]))
        for name, own in free.items()
    )[["model", "heads", "log_evidence", "se", "exact"]]

    seen = evidence[evidence["heads"] == heads].set_index("model")
    logs = seen[["log_evidence", "exact"]]
    factor = np.exp(logs.loc["fair"] - logs.loc["unknown_bias"])
    best = fits["unknown_bias"].summary["log_likelihood"].item()
    rows = [
        ("mle_three_heads", fits["mle"].estimates["chance"].item(), 1.0),
        (
            "map_three_heads",
            fits["map"].estimates["chance"].item(),
            (2 + PRIOR[0]) / (1 + sum(PRIOR)),
        ),
        (
            "unknown_bias_best_log_likelihood",
            best,
            stats.binom.logpmf(heads, tosses, heads / tosses),
        ),
        *((f"{name}_log_evidence", *logs.loc[name]) for name in free),
        ("bayes_factor_for_fair", *factor),
    ]
    results = ne.quantities(rows, source="our second calculation, in closed form")
    gain, odds = np.exp(best - logs.loc["fair", "log_evidence"]), factor["log_evidence"]
    notes = [f"{name}: {note}" for name, fit in fits.items() for note in fit.notes]
    notes += [
        f"{name}: the estimate is {flag}."
        for name, fit in fits.items()
        if (flag := fit.parameters["flag"].item())
    ]
    return ne.Report(
        shown=[
            f"Three heads in three tosses, and {heads} in {tosses}, beside the closed forms:\n",
            results,
            f"\nAt its best bias, a coin makes {heads} heads {gain:.3g} times as likely as a "
            "fair one does.",
            f"Averaged over all biases, the {'fair' if odds > 1 else 'biased'} coin wins by a "
            f"factor of {max(odds, 1 / odds):.3g} (standard error {seen['se'].max():.1%}).",
            *notes,
        ],
        tables={"results": results, "evidence": evidence},
        figures={"occams_razor": draw(fits, evidence, heads, tosses)},
    )


def draw(fits: dict[str, Any], evidence: pd.DataFrame, heads: int, tosses: int) -> Figure:
    with ne.figure(1, 2, (8, 3.4)) as (fig, (left, right)):
        chance = np.linspace(0, 1, 201)
        curves = [
            ("Prior, Beta(2, 2)", stats.beta(*PRIOR), "0.6", None),
            ("Likelihood, scaled", stats.beta(4, 1), "#CC79A7", "mle"),
            ("Posterior", stats.beta(PRIOR[0] + 3, PRIOR[1]), "#009E73", "map"),
        ]
        for label, density, colour, name in curves:
            if name:
                peak = fits[name].estimates["chance"].item()
                left.plot(peak, density.pdf(peak), "o", color=colour)
                converged = fits[name].summary["converged"].item()
                label += f": peak at {peak:.2f}" if converged else ": not converged"
            left.plot(chance, density.pdf(chance), color=colour, label=label)
        left.set(title="a  Three heads in three tosses", xlabel="Chance of heads", ylabel="Density")
        for name, own in evidence.groupby("model"):
            right.plot(own["heads"], np.exp(own["exact"]), color=COLOURS[name], linewidth=1)
            points, label = np.exp(own["log_evidence"]), name.replace("_", " ").capitalize()
            right.plot(own["heads"], points, "o", ms=4, color=COLOURS[name], label=label)
        right.axvline(heads, color="0.6", linestyle=":", zorder=0, label=f"{heads} heads")
        right.set(title="b  What each coin predicts", ylabel="Marginal likelihood")
        right.set_xlabel(f"Heads in {tosses} tosses")
        right.locator_params(axis="x", integer=True)
        left.legend(loc="upper left")
        right.legend(loc="upper left")
        fig.supxlabel(
            "Lines: closed forms. Points: the optimiser (a), and sequential Monte Carlo (b)."
        )
    return fig
