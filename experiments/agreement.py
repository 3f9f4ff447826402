"""Number prediction (Linzen, Dupoux & Goldberg 2016): is the verb that comes next plural?

An LSTM of their size reads the words before the verb. Its settings are chosen on a fifth of the
training file, held out; it then learns from the whole file, and only then meets the tests.
An attractor is a noun of the other number between the subject and its verb. A test prefix that
also occurs in training is left out. Only the quantities named `with_seen` count those too.

They trained on about eight times as many sentences, so their errors are no reference for ours. The
references are one run of a separate implementation on these files, with Adam at 0.003 for three
sweeps and no dropout. It counted every prefix, so they stand beside the `with_seen` quantities.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

CLASSES = {"VBZ": "singular", "VBP": "plural"}
MODELS = {"lstm": "LSTM", "last_word": "Last word", "singular": "Always singular"}
TESTS = ["annotated", *(f"attractors_{count}" for count in range(1, 6))]
REFERENCE = [0.041, 0.156, 0.281, 0.381, 0.430, 0.591]
SEPARATE = "our second calculation: one run, with other settings"


def run(
    data_dir: str | None = None,
    seed: int = 0,
    networks: int = 6,
    sweeps: int = 6,
    units: int = 50,
    rates: Sequence[float] = (0.01,),
    dropouts: Sequence[float] = (0.0, 0.5),
) -> ne.Report:
    random = np.random.default_rng(seed)
    training, tests = simulated(random) if data_dir is None else read(data_dir)

    def lstm(rate: Any, dropout: Any) -> ne.SequenceClassifier:
        fixed: dict[str, Any] = {"embedding": units, "spread": 0.05, "decay": 1.0, "sweeps": sweeps}
        return ne.SequenceClassifier(ne.LSTM(units), rate, dropout=dropout, **fixed)

    held, kept = np.split(random.permutation(len(training)), [len(training) // 5])
    held = held[is_new(training.iloc[held], training.iloc[kept])]
    grid = lstm(np.atleast_1d(rates), np.atleast_1d(dropouts))
    tried = ne.learn(
        strings(training.iloc[kept]), grid, seeds=min(2, networks), seed=seed, points=1
    )
    mistakes = is_wrong(tried, training.iloc[held]).mean(["seed", "string"])
    settings = mistakes.to_dataframe("held_out_error")["held_out_error"].reset_index()
    rate, dropout, held_out_error = settings.loc[settings["held_out_error"].idxmin()]
    learned = ne.learn(strings(training), lstm(rate, dropout), seeds=networks, seed=seed, points=1)

    items = pd.concat(tests, names=["test"]).reset_index("test")
    is_plural = (items["label"] == "VBP").to_numpy()
    wrong = {
        "lstm": is_wrong(learned, items).to_numpy(),
        "last_word": (by_last_word(training, items) != is_plural)[None],
        "singular": is_plural[None],
    }
    whole = {test: (items["test"] == test).to_numpy() for test in tests}
    groups = {test: group & is_new(items, training) for test, group in whole.items()}
    errors = pd.DataFrame(
        [
            (model, test, verbs, chosen.sum(), number, each[chosen].mean())
            for model, runs in wrong.items()
            for test, group in groups.items()
            for verbs, chosen in {
                "all": group, "singular": group & ~is_plural, "plural": group & is_plural
            }.items()
            for number, each in enumerate(runs)
            if chosen.any()
        ],
        columns=["model", "test", "verbs", "sentences", "seed", "error"],
    )  # fmt: skip
    means = errors.groupby(["model", "test", "verbs"], sort=False)["error"].mean()
    values = {quantity(*key): value for key, value in means.items()}
    overall = errors.query("model == 'lstm' and test == 'annotated' and verbs == 'all'")["error"]
    values |= {"lstm_error_sd": overall.std(), "lstm_held_out_error": held_out_error}
    with_seen = {
        quantity("lstm", k, "with_seen"): wrong["lstm"][:, v].mean() for k, v in whole.items()
    }
    values, references = values | with_seen, dict(zip(with_seen, REFERENCE, strict=True))
    source = "Data: Wikipedia sentences from Linzen, Dupoux & Goldberg (2016)."
    if data_dir is None:
        source, references = (
            "Simulated data, from a small grammar. Give data_dir for real ones.",
            {},
        )
    summary = errors.pivot_table("error", ["test", "verbs", "sentences"], "model", sort=False)
    return ne.Report(
        shown=[
            source,
            f"\nChosen on {len(held):,} held-out sentences: rate {rate:g}, dropout {dropout:g}.",
            settings,
            f"\nMean errors over {networks} seeds, on prefixes that training lacks.",
            summary.rename_axis(columns=None).reset_index(),
        ],
        tables={
            "results": ne.quantities(values, references, SEPARATE),
            "errors": errors,
            "settings": settings,
        },
        figures={"agreement": draw(errors, f"{source} Bands: the range of {networks} seeds.")},
    )


def quantity(model: str, test: str, verbs: str) -> str:
    parts = model, "error", test, verbs
    return "_".join(part for part in parts if part not in ("annotated", "all"))


def strings(table: pd.DataFrame) -> ne.Strings:
    """Words seen only once are kept. Unknown ones share a vector that stays near zero."""
    found = ne.read_strings(table, separator=" ")
    return dataclasses.replace(found, alphabet=[*found.alphabet, "<rare>"])


def is_new(items: pd.DataFrame, training: pd.DataFrame) -> np.ndarray:
    return ~items["string"].isin(training["string"]).to_numpy()


def is_wrong(learned: ne.Learned, items: pd.DataFrame) -> Any:
    plural = learned.predict(items[["string"]]).sel(label="VBP")
    return (plural > 0.5) != (items["label"] == "VBP").to_numpy()


def by_last_word(training: pd.DataFrame, items: pd.DataFrame) -> np.ndarray:
    """Whether most verbs that followed the same word in training were plural."""
    seen, asked = (table["string"].str.split().str[-1] for table in (training, items))
    return (asked.map((training["label"] == "VBP").groupby(seen).mean()) > 0.5).to_numpy()


def read(data_dir: str) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    def path(name: str) -> Any:
        return ne.find_data(data_dir, f"linzen2016_agreement/{name}.tsv")

    def checked(name: str, table: pd.DataFrame) -> pd.DataFrame:
        if set(table["label"]) - set(CLASSES):
            raise ne.InputError(f"{path(name)}: every verb must be labelled VBZ or VBP.")
        return table

    def prefixes(name: str) -> pd.DataFrame:
        found: Any = ne.read_strings(path(name), " ", ["label", "string"])
        labels, texts = np.take(found.classes, found.labels), map(found.spell, found.tuples)
        return checked(name, pd.DataFrame({"label": labels, "string": texts}))

    whole = ne.read_columns(path("annotated"), ["verb_pos", "sentence", "verb_idx"])
    cut = [(label, " ".join(text.split()[:verb])) for label, text, verb in whole.to_numpy()]
    tests = [checked("annotated", pd.DataFrame(cut, columns=["label", "string"]))]
    tests += [prefixes(f"numpred.test.{count}") for count in range(1, 6)]
    return prefixes("numpred.val"), dict(zip(TESTS, tests, strict=True))


def simulated(random: np.random.Generator) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Phrases such as "the noun3 of the noun7s". In training, later nouns have either number."""

    def phrase(others: int, attract: bool) -> tuple[str, str]:
        plurals = random.random(1 + others) < 0.32
        if attract:
            plurals[1:] = not plurals[0]
        nouns = [f"the noun{random.integers(40)}{'s' * int(each)}" for each in plurals]
        return "VBP" if plurals[0] else "VBZ", " of ".join(nouns)

    def table(others: Any, attract: bool) -> pd.DataFrame:
        return pd.DataFrame([phrase(n, attract) for n in others], columns=["label", "string"])

    training, natural = (table(random.geometric(0.8, size) - 1, False) for size in (1000, 500))
    tests = [natural, *(table([count] * 100, True) for count in range(1, 6))]
    return training, dict(zip(TESTS, tests, strict=True))


def draw(errors: pd.DataFrame, source: str) -> Figure:
    titles = {"all": "a  All verbs", "singular": "b  Singular verbs", "plural": "c  Plural verbs"}
    with ne.figure(1, 3, (8.6, 3.4), sharey=True) as (fig, panels):
        for axes, (verbs, title) in zip(panels, titles.items(), strict=True):
            for (model, name), colour, marker in zip(MODELS.items(), "016", "oDs", strict=True):
                own = errors[(errors["model"] == model) & (errors["verbs"] == verbs)]
                by_test = own.groupby("test")["error"].agg(["mean", "min", "max"]).reindex(TESTS)
                (mean, low, high), places = 100 * by_test.to_numpy().T, np.arange(1, 6)
                style = {"color": f"C{colour}", "marker": marker, "ms": 4}
                axes.plot(-0.5, mean[0], **style)
                axes.plot(places, mean[1:], label=name, **style)
                axes.fill_between(places, low[1:], high[1:], color=f"C{colour}", alpha=0.2, lw=0)
            axes.set(title=title, xlabel="Attractors", xlim=(-1.3, 5.3), ylim=(-3, 103))
            axes.set_xticks([-0.5, *places], ["Overall", *places])
        panels[0].set_ylabel("Error (%)")
        fig.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
        fig.supxlabel(source)
    return fig
