"""Vowel categories learned from the distribution of sounds alone, and together with a lexicon.

Feldman, Griffiths & Morgan (2009) found that a lexicon separates overlapping English vowels, which
a mixture merges. Here an artificial lexicon is spoken with the vowels of Hillenbrand et al. (1995):
each sound is drawn from a Gaussian fitted to its vowel's F1 and F2. Only the sign of
`lexical_advantage` is a target, so no quantity has a reference.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from scipy.stats import multivariate_normal

import nevidence as ne

FORMANTS = ["f1", "f2"]
NOVELTY, STOP = 10.0, 1 / 3  # Of the lexicon that makes the corpus. The learners keep defaults.
SCORES = ["pairwise_f", "accuracy", "completeness", "categories"]
TITLES = {"mixture": "Sounds alone", "lexical": "With a lexicon"}
COLOURS = {"mixture": "#E69F00", "lexical": "#0072B2"}
SHOWN_SOUNDS = 3000

Vowels = dict[str, tuple[np.ndarray, np.ndarray]]


def run(
    data_dir: str | None = None, seed: int = 0, tokens: int = 3000, sweeps: int = 300, runs: int = 2
) -> ne.Report:
    for name, value in ("tokens", tokens), ("runs", runs):
        if not isinstance(value, int) or not 2 <= value <= 100_000:
            raise ne.InputError(f"{name} must be a whole number from 2 to 100,000, not {value!r}.")
    random = np.random.default_rng(seed)
    if path := ne.find_data(data_dir, "hillenbrand_vowels/h95.csv"):
        vowels = measured(path)
        source = "Vowels: Hillenbrand et al. (1995), all speakers, in an artificial lexicon."
    else:
        vowels = invented(random)
        source = "Simulated vowels, in an artificial lexicon. Give data_dir for Hillenbrand's."
    corpus = speak(vowels, tokens, random)
    sounds = ne.read_sounds(corpus)
    learners = {
        "mixture": ne.InfiniteMixture(sweeps=sweeps),
        "lexical": ne.LexicalDistributional(sweeps=sweeps),
    }
    learned = {
        name: ne.learn(sounds, learner, seeds=runs, seed=seed) for name, learner in learners.items()
    }
    scores = pd.concat(
        {
            name: each.results.isel(sweep=-1, drop=True).to_dataframe()
            for name, each in learned.items()
        },
        names=["model"],
    )
    means = scores.groupby("model").mean()
    advantage = means.at["lexical", "pairwise_f"] - means.at["mixture", "pairwise_f"]
    rows = [("lexical_advantage", advantage)]
    rows += [(f"{name}_{score}", means.at[name, score]) for score in SCORES for name in learners]
    rows += [(f"{name}_isolated_f", in_isolation(each, corpus)) for name, each in learned.items()]
    rows += [
        ("true_isolated_f", pairwise_f(best_guesses(vowels, corpus), corpus["category"])),
        ("true_categories", corpus["category"].nunique()),
        ("lexical_word_pairwise_f", means.at["lexical", "word_pairwise_f"]),
        ("lexical_forms", means.at["lexical", "forms"]),
        ("true_forms", corpus["word"].nunique()),
    ]
    results = ne.quantities((name, value, np.nan) for name, value in rows)
    tables = {name: each.tables() for name, each in learned.items()}
    found = {name: own["sounds"].query("seed == 0")["category"] for name, own in tables.items()}
    return ne.Report(
        shown=[source, *sounds.notes, f"Means of {runs} runs of {sweeps:,} sweeps.", "", results],
        tables={
            "results": results,
            "scores": scores.reset_index(),
            "corpus": corpus,
            "lexicon": tables["lexical"]["lexicon"],
            **{f"{name}_categories": own["categories"] for name, own in tables.items()},
        },
        datasets={name: each.results for name, each in learned.items()},
        figures={"phonetic_categories": draw(corpus, found, scores, source)},
    )


def measured(path: Any) -> Vowels:
    sounds = ne.read_sounds(path, FORMANTS, category="vowel", drop_missing=True)
    groups = {
        name: sounds.values[sounds.categories == name] for name in np.unique(sounds.categories)
    }
    return {name: (own.mean(0), np.cov(own.T)) for name, own in groups.items()}


def invented(random: np.random.Generator) -> Vowels:
    """Twelve overlapping Gaussians on a jittered grid."""
    grid = [(f1, f2) for f1 in (400, 560, 720) for f2 in (1100, 1500, 1900, 2300)]
    means, deviations = random.normal(grid, (30, 80)), random.uniform((45, 130), (80, 230), (12, 2))
    return {f"v{i + 1}": (means[i], np.diag(deviations[i] ** 2)) for i in range(12)}


def speak(vowels: Vowels, tokens: int, random: np.random.Generator) -> pd.DataFrame:
    """Tokens from a Dirichlet process over words of geometric length and equally likely vowels."""
    words: list[str] = []
    for count in range(tokens):
        if random.random() < NOVELTY / (NOVELTY + count):
            words.append(" ".join(random.choice([*vowels], random.geometric(STOP))))
        else:
            words.append(words[random.integers(count)])
    corpus = pd.DataFrame({"token": np.arange(tokens) + 1, "word": words})
    corpus = corpus.assign(category=corpus["word"].str.split()).explode("category", True)
    values = np.empty((len(corpus), 2))
    for name, rows in corpus.groupby("category").indices.items():
        values[rows] = random.multivariate_normal(*vowels[name], len(rows), method="cholesky")
    return corpus.assign(**dict(zip(FORMANTS, values.T.round(1), strict=True)))


def in_isolation(learned: Any, corpus: pd.DataFrame) -> float:
    """The score if each sound gets its likeliest category, with no help from its word."""
    guesses = learned.predict(corpus[FORMANTS]).argmax("category").to_numpy()
    return float(np.mean([pairwise_f(each, corpus["category"]) for each in guesses]))


def best_guesses(vowels: Vowels, corpus: pd.DataFrame) -> np.ndarray:
    """The same choice by a listener who knows the true Gaussians and their frequencies."""
    counts, values = corpus["category"].value_counts(), corpus[FORMANTS].to_numpy()
    return np.argmax(
        [n * multivariate_normal(*vowels[v]).pdf(values) for v, n in counts.items()], 0
    )


def pairwise_f(found: np.ndarray, truth: pd.Series) -> float:
    counts = pd.crosstab(found, truth.to_numpy()).to_numpy()
    hits, joined, belong = ((n * (n - 1)).sum() for n in (counts, counts.sum(1), counts.sum(0)))
    return 2 * hits / max(joined + belong, 1)


def draw(
    corpus: pd.DataFrame, found: dict[str, pd.Series], scores: pd.DataFrame, source: str
) -> Figure:
    values = corpus[FORMANTS[::-1]].to_numpy()
    with ne.figure(1, 4, (10.5, 3.3), width_ratios=[1, 1, 1, 0.75]) as (fig, panels):
        space(panels[0], values, corpus["category"].to_numpy(), "#333333", named=True)
        panels[0].set(title=f"a  The {corpus['category'].nunique()} vowels", ylabel="F1 (Hz)")
        for index, (name, labels) in enumerate(found.items()):
            axes, places = panels[index + 1], np.arange(3) + 0.38 * index - 0.19
            space(axes, values, labels.to_numpy(), COLOURS[name])
            axes.set_title(f"{'bc'[index]}  {TITLES[name]}: {labels.nunique()} categories")
            axes.tick_params(labelleft=False)
            own = scores.loc[name][SCORES[:3]]
            panels[3].bar(places, own.mean(), 0.36, color=COLOURS[name], label=TITLES[name])
            panels[3].plot(places, own.to_numpy().T, "k.", ms=3)
        panels[3].set_xticks(range(3), ["F", "Accuracy", "Complete-\nness"])
        panels[3].set(title="d  Pairwise scores", ylim=(0, 1.22), yticks=np.linspace(0, 1, 6))
        panels[3].legend(loc="upper left", borderaxespad=0, labelspacing=0.2)
        fig.supxlabel(
            f"{source} Ellipses lie at two standard deviations, fainter for smaller categories, "
            "in the first run. Dots in d are runs."
        )
    return fig


def space(axes: Any, values: np.ndarray, labels: Any, colour: str, named: bool = False) -> None:
    """A vowel chart, with both axes reversed as phoneticians draw it."""
    axes.plot(*values[:SHOWN_SOUNDS].T, ".", color="#BBBBBB", ms=1, zorder=0, rasterized=True)
    names, sizes = np.unique(labels, return_counts=True)
    for name, size in zip(names[sizes > 2], sizes[sizes > 2], strict=True):
        own = values[labels == name]
        variances, directions = np.linalg.eigh(np.cov(own.T))
        angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
        style = {"color": colour, "fill": False, "alpha": np.clip(30 * size / len(values), 0.25, 1)}
        width, height = 4 * np.sqrt(variances.clip(0))
        axes.add_artist(Ellipse(own.mean(0), width, height, angle=angle, **style))
        if named:
            axes.text(*own.mean(0), name, ha="center", va="center", size=8, weight="bold")
    axes.set_xlabel("F2 (Hz)")
    axes.invert_xaxis()
    axes.invert_yaxis()
