"""Learning from feedback (Collins & Frank 2012): a delta rule alone cannot explain set size.

People learn which of three keys goes with each of two to six pictures, and learn each picture more
slowly when there are more. A delta rule learns every picture alike, however many there are. Mixed
with a working memory that is limited and decays, it has the effect, though too little of it:
this mixture ignores errors, and people do not.

The data are Anne Collins and Michael Frank's, and the reference is Collins's own fit.
"""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.special import expit, logit

import nevidence as ne

FOLDER = "collins2012_learning"
COLUMNS = ["participant", "block", "set_size", "stimulus", "iteration", "correct_action", "choice"]
FASTEST = 0.15  # Seconds, as the author sets it.
SIMULATED = "No human data (set data_dir): the participants are simulated from the mixture."

MIXTURE, DELTA = "mixture", "delta_rule"
SHARED = ["rate", "stickiness", "lapse"]
MODELS: dict[str, tuple[ne.FeedbackLearning, Any]] = {
    MIXTURE: (
        ne.FeedbackLearning(),
        dict.fromkeys([*SHARED, "reliance", "decay"]) | {"capacity": ne.OneOf(2, 3, 4, 5)},
    ),
    # Without working memory, a fixed temperature would be a handicap.
    DELTA: (
        ne.FeedbackLearning(rate=0.2, reliance=0, from_errors=1, inverse_temperature=8),
        [*SHARED, "inverse_temperature"],
    ),
    "delta_rule_rewards_only": (
        ne.FeedbackLearning(rate=0.2, reliance=0, inverse_temperature=8),
        [*SHARED, "inverse_temperature"],
    ),
}
# A sampler needs a continuous capacity. Beyond the largest set, it has no effect.
RANGES = dict.fromkeys(MODELS[MIXTURE][1]) | {"stickiness": (-0.1, 0.1), "capacity": (0, 6)}
# The parameters that differ between people, with a rough median and spread on the logit scale to
# shorten the warm-up. Reliance is shared: in one person, a low one mimics a small capacity.
ROUGH = {
    "rate": (-3, 0.5),
    "stickiness": (0, 0.2),
    "lapse": (-4, 0.7),
    "decay": (-1.6, 0.3),
    "capacity": (0, 0.5),
}
CENTRED = ["rate", "decay", "capacity"]  # Those that one person's trials determine well.
PRESENTATIONS = 9  # Later ones occur in only some blocks.


class SinglePrecision(ne.FeedbackLearning):
    """A sampler, unlike an optimiser, has no use for more digits in each trial's likelihood."""

    def log_likelihood(self, rows: dict[str, Any]) -> jax.Array:
        model = jax.tree.map(lambda value: value.astype("float32"), self)
        return ne.FeedbackLearning.log_likelihood(model, rows).astype(float)


def run(
    data_dir: str | Path | None = None,
    participants: int | None = None,
    starts: int = 4,
    hierarchy: bool = True,
    draws: int = 2000,
    seed: int = 0,
) -> ne.Report:
    if participants is not None and not (isinstance(participants, int) and participants > 0):
        raise ne.InputError(f"participants must be a whole number above 0, not {participants!r}.")
    counts: dict[str, int] = {}
    if data_dir is None:
        trials, heading, author = simulated(participants or 20, seed), SIMULATED, None
    else:
        trials = read(data_dir, "trials.csv", [*COLUMNS, "rt_s"])
        trials = trials[trials.participant.isin(trials.participant.unique()[:participants])]
        missed, kept = trials.choice < 0, (trials.choice >= 0) & (trials.rt_s > FASTEST)
        counts = {"rows_missed": missed.sum(), "rows_too_fast": (~missed & ~kept).sum()}
        trials = trials.loc[kept, COLUMNS]
        author = read(data_dir, "author_fits.csv", ["participant", "loglik"])
        author = author.set_index("participant").loglik.reindex(trials.participant.unique())
        heading = f"Collins and Frank's (2012) {len(author)} participants."
    shown: list[Any] = [heading]
    if counts:
        shown += [
            f"{len(trials):,} trials are fitted. Left out: {counts['rows_missed']:,} missed, and "
            f"{counts['rows_too_fast']:,} answered within {FASTEST} s."
        ]

    fits = {
        name: ne.fit(model, trials, free, starts=starts, seed=seed)
        for name, (model, free) in MODELS.items()
    }
    best, comparison = fits[MIXTURE], ne.compare(fits).drop(columns="bic_weight")
    winners = pd.DataFrame({name: fit.summary.bic for name, fit in fits.items()}).idxmin(axis=1)
    comparison["best_bic_for"] = [(winners == name).sum() for name in comparison.model]
    own = best.summary.log_likelihood.to_numpy()
    results: list[tuple[str, float, float | None]] = [
        ("total_log_likelihood", own.sum(), None if author is None else author.sum(skipna=False)),
        *((name, count, None) for name, count in (counts | {"rows_fitted": len(trials)}).items()),
        *(
            (f"{column}_{row['model']}", row[column], None)
            for _, row in comparison.iterrows()
            for column in ("log_likelihood", "aic", "bic", "best_bic_for")
        ),
    ]
    shown += ["\nFitted one by one:\n", comparison]
    if author is not None:
        gain = own - author.to_numpy()
        shown += [
            f"\nThe author's total log likelihood is {author.sum():,.2f}. Ours is higher by over "
            f"0.01 for {(gain > 0.01).sum()} people, and lower for {(gain < -0.01).sum()}."
        ]
    shown += ["\nThe mixture's estimates, and how many people have each flag:\n", overview(best)]
    shown += [f"{name}: {note}" for name, fit in fits.items() for note in fit.notes]
    parameters = pd.concat({name: fit.parameters for name, fit in fits.items()}, names=["model"])
    tables = {"comparison": comparison, "parameters": parameters.reset_index("model")}

    observed = best.predictions.observed.to_numpy()
    panels = {
        f"{letter}  {title}, fitted to each person": replay(fits[name], trials, seed)
        for letter, title, name in (("a", "Delta rule", DELTA), ("b", "Mixture", MIXTURE))
    }
    if hierarchy:
        samples = sample(trials, draws, seed)
        tables["posterior"] = samples.parameters
        group = samples.parameters[~samples.parameters.parameter.str.contains("_each")]
        checks = {name: samples.statistics[name] for name in ("r_hat", "ess", "divergences")}
        results += [(f"group_{row.parameter}", row.mean, None) for row in group.itertuples()]
        results += [(name, value, None) for name, value in checks.items()]
        shown += [
            "\nHierarchically: the group's medians, and spreads on the logit scale.\n",
            group,
            "\nSampling: R-hat at most {r_hat:.3f}, effective sample size at least {ess:.0f}, "
            "{divergences} divergences.".format(**checks),
            *samples.notes,
        ]
        panels["c  Mixture, posterior predictive"] = samples.replicates
    tables["results"] = ne.quantities(results, source="peer: Collins's own fits")
    figure = draw(trials, observed, panels, heading)
    return ne.Report(shown=shown, tables=tables, figures={"feedback_learning": figure})


def read(data_dir: str | Path, name: str, columns: list[str]) -> pd.DataFrame:
    return ne.read_columns(ne.find_data(data_dir, f"{FOLDER}/{name}"), columns)


def sample(trials: pd.DataFrame, draws: int, seed: int) -> Any:
    # A small group leaves room for a spread near zero, where the centred form mixes badly.
    centred = CENTRED if trials.participant.nunique() >= 50 else []
    guess: dict[str, Any] = {"reliance": (3.5, 0.4)}
    for name, (median, spread) in ROUGH.items():
        guess[name], guess[f"{name}_spread"] = (median, spread / 8), (np.log(spread), 0.1)
        guess[f"{name}_offset"] = (median, spread / 2) if name in centred else (0, 0.6)
    settings: dict[str, Any] = {"chains": 2, "warmup": 400, "draws": draws, "seed": seed}
    return ne.sample(
        SinglePrecision(),
        trials,
        RANGES,
        hierarchical=[*ROUGH],
        centred=centred,
        guess=guess,
        target_accept=0.8 if centred else 0.9,
        **settings,
    )


def simulated(participants: int, seed: int) -> pd.DataFrame:
    """People who vary around the model's defaults, with three blocks of each set size."""
    random, people = np.random.default_rng(seed), []
    for person in range(participants):
        rows = []
        for block, size in enumerate([2, 3, 4, 5, 6] * 3):
            correct = random.integers(1, 4, size)
            for iteration in range(1, PRESENTATIONS + 3):
                order = random.permutation(size)
                rows += [(person + 1, block + 1, size, s + 1, iteration, correct[s]) for s in order]
        rate, reliance, decay, lapse = expit(random.normal(logit([0.05, 0.9, 0.15, 0.02]), 0.6))
        stickiness, capacity = random.normal(0, 0.01), random.uniform(2, 5)
        model = ne.FeedbackLearning(rate, stickiness, reliance, decay, lapse, capacity)
        design = pd.DataFrame(rows, columns=COLUMNS[:-1])
        people.append(model.play(design, int(random.integers(2**32))))
    return pd.concat(people, ignore_index=True)[COLUMNS].astype(int)


def replay(fit: Any, trials: pd.DataFrame, seed: int) -> np.ndarray:
    """Whether each choice is correct in one run at each person's estimates."""
    seeds = np.random.default_rng(seed).integers(2**32, size=len(fit.estimates)).tolist()
    # Each run of one length compiles once, so the shorter tables repeat their last trial.
    longest, correct = trials.groupby("participant").size().max(), np.zeros(len(trials))
    for own_seed, (person, rows) in zip(
        seeds, trials.groupby("participant").indices.items(), strict=True
    ):
        design = trials.iloc[np.pad(rows, (0, longest - len(rows)), "edge")]
        played = fit.model(person).play(design, own_seed)
        correct[rows] = (played.choice == played.correct_action)[: len(rows)]
    return correct[None]


def overview(fit: Any) -> pd.DataFrame:
    table = fit.parameters
    quartiles = fit.estimates.quantile([0.25, 0.5, 0.75]).T
    quartiles.columns = ["lower_quartile", "median", "upper_quartile"]
    flags = pd.crosstab(table.parameter, table.flag).drop(columns="", errors="ignore")
    return quartiles.join(flags).reset_index(names="parameter")


def draw(
    trials: pd.DataFrame, observed: np.ndarray, panels: dict[str, np.ndarray], heading: str
) -> Figure:
    early = (trials.iteration <= PRESENTATIONS).to_numpy()
    cells = [trials[name].to_numpy()[early] for name in ("set_size", "iteration")]
    people = pd.Series(observed[early]).groupby(cells).mean()
    sizes = people.index.unique(0)
    colours = colormaps["viridis"](np.linspace(0, 0.88, len(sizes)))
    size = 3.3 * len(panels), 3.6
    with ne.figure(1, len(panels), size, sharey=True) as (fig, all_axes):
        for axes, (title, runs) in zip(all_axes, panels.items(), strict=True):
            curves = pd.DataFrame(runs[:, early].T).groupby(cells).mean()
            for set_size, colour in zip(sizes, colours, strict=True):
                own = curves.loc[set_size]
                axes.plot(own.mean(axis=1), color=colour, lw=1.2)
                if len(runs) > 1:
                    band = np.quantile(own, [0.025, 0.975], axis=1)
                    axes.fill_between(own.index, *band, color=colour, alpha=0.25, lw=0)
                axes.plot(people[set_size], "o", color=colour, ms=3.5, label=set_size)
            axes.set(title=title, xlabel="Presentation of the stimulus", ylim=(0.25, 1))
            axes.set_xticks(range(1, PRESENTATIONS + 1))
        all_axes[0].set_ylabel("Proportion correct")
        all_axes[0].legend(title="Set size", loc="lower right")
        fig.suptitle(heading, fontsize=10)
        fig.supxlabel(
            "Dots: participants. Lines: the model, learning from its own choices. "
            + "Bands: 95% of replicated data sets." * (len(panels) > 2)
        )
    return fig
