"""What could an experiment on Hsu & Griffiths' designs tell us? All data here are simulated.

Each participant judges each item once. First: how many participants in each condition tell the
single-mechanism account from the dual one? Second: can cue saliences be inferred from behaviour?
"""

import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

PARTICIPANTS = (1, 2, 4, 8, 16, 32)
ENOUGH = 0.95
CONDITIONS = ("sentence_first", "grammaticality_first")
LAPSE = (0, 0.4)


def accounts(design: ne.Design, seeds: int, seed: int) -> dict[str, tuple[ne.Judgements, dict]]:
    def each(first: object, second: object) -> dict:
        return dict(zip(CONDITIONS, (first, second), strict=True))

    bigrams = each(ne.SentenceFirst(), ne.GrammaticalityFirst())
    single = ne.Judgements(design, bigrams, ne.DeltaRule(0.05), seeds=seeds, seed=seed)
    counts = each(ne.SentenceFirst(constants=0), ne.GrammaticalCounts())
    dual = ne.Judgements(
        design, counts, each(ne.LogisticRegression(), ne.DirichletMultinomial()), seed=seed
    )
    rates = {"sentence_first.rate": (0.02, 0.3), "grammaticality_first.rate": (0.005, 0.1)}
    return {"single": (single, rates | {"lapse": LAPSE}), "dual": (dual, {"lapse": LAPSE})}


def run(
    datasets: int = 1000, experiments: tuple[int, ...] = (1, 2, 3), seeds: int = 1000, seed: int = 0
) -> ne.Report:
    found = {}
    for number in experiments:
        design = ne.hsu_griffiths(number)
        rows = [(condition, item.name, 1) for condition in CONDITIONS for item in design.items]
        table = pd.DataFrame(rows, columns=["condition", "item", "trials"])
        found[number] = ne.recover(
            accounts(design, seeds, seed), table, datasets=datasets, scales=PARTICIPANTS, seed=seed
        )
    selections = pd.concat({n: each.selections for n, each in found.items()}, names=["experiment"])
    correct = (
        (selections["model"] == selections["selected"])
        .groupby(["experiment", selections["model"], selections["scale"]])
        .mean()
    )
    power = correct.unstack("model").rename_axis(index={"scale": "participants"}, columns=None)
    worst = power.min(axis=1).unstack("experiment")
    needed = {n: shares.index[shares >= ENOUGH].min() for n, shares in worst.items()}

    saliences = recover_saliences(datasets // 4, seed)
    values = {f"participants_needed_{number}": count for number, count in needed.items()}
    values |= {f"correlation_{r.parameter}": r.correlation for r in saliences.summary.itertuples()}
    converged = pd.concat([selections, saliences.selections])["converged"]
    return ne.Report(
        shown=[
            "Simulated data. How often BIC selects the account that made the data:\n",
            power.reset_index(),
            *(
                f"Experiment {n}: {count:g} in each condition reach {ENOUGH:.0%} for both."
                for n, count in needed.items()
            ),
            "\nSaliences in experiment 1, from 200 participants:\n",
            saliences.summary.drop(columns=["scale", "model"]),
            f"\nIn {(~converged).sum():,} of {len(converged):,} data sets a fit did not converge.",
        ],
        tables={
            "results": ne.quantities(values),
            "power": power.reset_index(),
        },
        figures={
            "power": draw(power),
            "recovery": ne.fit_report(found[experiments[0]]).figures["recovery"],
            "saliences": ne.fit_report(saliences).figures["recovery"],
        },
    )


def recover_saliences(datasets: int, seed: int) -> ne.Recovery:
    """Those of the three positions and of one verb, with all other cues' at 0.1.

    Saliences show most before learning levels off, so the rate is low. V4 is grammatical exactly as
    often as sentences are overall, so there is less to learn about it.
    """
    design, cues = ne.hsu_griffiths(1), ("position=C1", "position=C2", "position=C3", "verb=V4")
    learner = ne.RescorlaWagner(dict.fromkeys(["*", *cues], 0.1), beta_present=0.1, beta_absent=0.1)
    model = ne.Judgements(design, ne.SentenceFirst(), learner, ne.Logistic(2), seeds=16, seed=seed)
    table = pd.DataFrame({"item": [item.name for item in design.items], "trials": 200})
    return ne.recover(
        {"saliences": (model, dict.fromkeys(cues, (0, 0.5)))},
        table,
        datasets=datasets,
        starts=1,
        seed=seed,
    )


def draw(power: pd.DataFrame) -> Figure:
    parts = power.groupby("experiment")
    with ne.figure(1, len(parts), (1.5 + 2.3 * len(parts), 3), sharey=True, squeeze=False) as (
        fig,
        panels,
    ):
        for axes, (number, part) in zip(panels[0], parts, strict=True):
            for account in "single", "dual":
                axes.plot(
                    range(len(PARTICIPANTS)),
                    part[account],
                    "o-",
                    label=f"data from the {account} account",
                )
            axes.axhline(ENOUGH, color="0.6", linewidth=0.8)
            axes.set_xticks(range(len(PARTICIPANTS)), map(str, PARTICIPANTS))
            axes.set(
                title=f"Experiment {number}",
                xlabel="Participants in each condition",
                ylim=(0, 1.03),
            )
        panels[0, 0].set_ylabel("Share selected correctly")
        panels[0, 0].legend(loc="lower right", title="Simulated")
    return fig
