"""Bayesian regression on the delta rule's two representations, as Bröker & Ramscar suggest.

The paper likens its two delta-rule models to two multinomial regressions. Here the regressions
themselves are run, with the same representations and read-out.
"""

import nevidence as ne

CONDITIONS = {
    "sentence_first": ne.SentenceFirst(),
    "grammaticality_first": ne.GrammaticalityFirst(),
}


def run(seed: int = 0) -> ne.Report:
    learner, rows = ne.BayesianLogisticRegression(), []
    with ne.figure(3, size=(7.5, 6)) as (fig, panels):
        for number, axes in enumerate(panels, 1):
            design = ne.hsu_griffiths(number)
            results = {
                name: ne.simulate(design, representation, learner, ne.MinMax(), seed=seed)
                for name, representation in CONDITIONS.items()
            }
            ne.plot_items(axes, {name.replace("_", " "): r for name, r in results.items()})
            axes.set_title(f"Experiment {number}")
            for name, result in results.items():
                critical = result.prediction.sel(item=design.critical[0]).item()
                rows.append((f"{design.name}_{name}", critical, None))
        fig.suptitle("Bayesian logistic regression on both representations (simulated)")
        fig.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    table = ne.quantities(rows)
    shown = ["The withheld item under Bayesian regression:\n", table[["quantity", "value"]]]
    return ne.Report(shown, {"results": table}, figures={"bayesian_bigrams": fig})
