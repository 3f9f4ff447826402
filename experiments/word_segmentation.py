"""Finding words in speech: Goldwater, Griffiths & Johnson (2009), and Frank et al. (2010).

A learner that takes words to be independent explains collocations by gluing them together. One that
expects each word to depend on the last does not need to.
"""

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr

import nevidence as ne

SOURCES = {
    "unigram": "peer: Goldwater's dpseg 1.2.1, one run of 2,000 sweeps",
    "bigram": "peer: Goldwater's dpseg at 20,000 sweeps, from its release notes",
}
REFERENCE = {
    "unigram": {"token_f": 0.5524, "boundary_f": 0.7547, "lexicon_f": 0.5602},
    "bigram": {"token_f": 0.7214, "boundary_f": 0.8528, "lexicon_f": 0.5797},
}
SENTENCE_LENGTHS = [1, 2, 3, 4, 6, 8, 12, 24]
TEMPERATURES = [1.0, 2.0, 4.0, 8.0]
SYLLABLES = "abcdefghijklmnopqr"


def run(
    data_dir: str | None = None,
    seed: int = 0,
    unigram_sweeps: int = 2000,
    bigram_sweeps: int = 10_000,
    listeners: int = 5,
) -> ne.Report:
    random = np.random.default_rng(seed)
    path = ne.find_data(data_dir, "brent_corpus/br-phono.txt")
    corpus = ne.read_utterances(path or simulated_speech(random))
    learners = {
        "transitions": ne.TransitionSegmenter(),
        "unigram": ne.UnigramSegmenter(sweeps=unigram_sweeps),
        "bigram": ne.BigramSegmenter(sweeps=bigram_sweeps),
    }
    learned = {name: ne.learn(corpus, learner, seed=seed) for name, learner in learners.items()}
    scores = pd.DataFrame(
        {
            name: {key: each.item() for key, each in found.results.items() if each.ndim == 1}
            for name, found in learned.items()
        }
    )
    examples = pd.DataFrame(
        {name: found.tables()["segmentation"].utterance[:5] for name, found in learned.items()}
    )
    lengths = sentence_lengths(random, listeners, unigram_sweeps)
    known = REFERENCE if path else {}
    rows: list[Any] = [
        (f"{name}_{score}", value, known.get(name, {}).get(score), SOURCES.get(name, ""))
        for name in learners
        for score, value in scores[name].items()
    ]
    if people := ne.find_data(data_dir, "segmentation_frank2010/FGGT-E1-corrected-data.csv"):
        trials = ne.read_columns(people, ["sent.len", "subid", "correct"])
        each = trials.groupby(["sent.len", "subid"]).correct.mean().groupby("sent.len")
        lengths["people"] = "length", each.mean().to_numpy()
        lengths["people_se"] = "length", each.sem().to_numpy()
        for one in xr.corr(lengths.choice.mean("listener"), lengths.people, "length"):
            rows.append((f"length_correlation_at_{one.temperature:g}", one.item(), None))
    source = "the Brent corpus" if path else "simulated speech"
    first = f"Segmenting {source}." + ("" if path else " Give data_dir to use the Brent corpus.")
    table = lengths.choice.mean("listener").to_pandas().add_prefix("temperature ", axis=1)
    table = (table.assign(people=lengths.people) if people else table).reset_index()
    shown = [first, "", scores.reset_index(names="score"), "", examples]
    shown += ["\nChoosing a word over a part-word, by words a sentence:", table]
    return ne.Report(
        [*shown],
        {"results": ne.quantities(rows), "sentence_length": table},
        figures={"word_segmentation": draw(scores, lengths, source)},
    )


def simulated_speech(random: np.random.Generator) -> list[str]:
    """Utterances from a bigram language, in which each word has a few favourite successors."""
    words = ["".join(random.choice([*SYLLABLES], random.integers(2, 6))) for _ in range(100)]
    successors = random.dirichlet(5 / np.arange(1, 101) / np.log(101), len(words))
    lines = []
    for _ in range(1500):
        chosen = [int(random.integers(len(words)))]
        while random.random() < 0.7:
            chosen.append(random.choice(len(words), p=successors[chosen[-1]]))
        lines.append(" ".join(words[each] for each in chosen))
    return lines


def sentence_lengths(random: np.random.Generator, listeners: int, sweeps: int) -> xr.Dataset:
    """Frank's first experiment: 600 tokens of six words, none twice in a row."""
    words = [SYLLABLES[a:b] for a, b in itertools.pairwise([0, 2, 4, 7, 10, 14, 18])]
    foils = [
        (word, foil)
        for word, (left, right) in itertools.product(words, itertools.permutations(words, 2))
        for cut in range(1, len(word))
        if len(foil := left[-cut:] + right[: len(word) - cut]) == len(word)
    ]
    learner, found = ne.UnigramSegmenter(sweeps=sweeps, temperature=jnp.array(TEMPERATURES)), []
    for length, listener in itertools.product(SENTENCE_LENGTHS, range(listeners)):
        order = np.cumsum(random.integers(1, 6, 600)) % 6
        lines = [" ".join(words[i] for i in each) for each in order.reshape(-1, length)]
        learned = ne.learn(ne.read_utterances(lines), learner, seed=listener, points=1)
        strength: Any = np.exp(
            learned.predict(dict.fromkeys(itertools.chain(*foils))).squeeze("seed")
        )
        word, foil = (strength.sel(word=[*each]).to_numpy() for each in zip(*foils, strict=True))
        choice = np.mean(word / (word + foil), axis=1)  # Luce's choice rule.
        # Sentences of one word have no inner boundary, and so no scores.
        found.append([choice, learned.results.token_f[:, 0] if length > 1 else np.nan * choice])
    values: Any = np.reshape(found, (len(SENTENCE_LENGTHS), listeners, 2, -1))
    axes = "length", "listener", "temperature"
    return xr.Dataset(
        {"choice": (axes, values[:, :, 0]), "token_f": (axes, values[:, :, 1])},
        {"length": SENTENCE_LENGTHS, "temperature": TEMPERATURES},
    )


def draw(scores: pd.DataFrame, lengths: xr.Dataset, source: str) -> Any:
    with ne.figure(1, 3, (10, 3.5), width_ratios=[2, 1, 1]) as (fig, (bars, choices, tokens)):
        names = {name: name.replace("_f", "_F").replace("_", "\n") for name in scores.index}
        scores.rename(index=names).plot.bar(ax=bars, rot=0, width=0.8, fontsize=6.5)
        bars.set(ylim=(0, 1.05), ylabel="Score", title=f"a  Segmenting {source}")
        bars.legend(ncols=3, loc="upper left")
        for axes, values in (choices, lengths.choice), (tokens, lengths.token_f):
            for colour, each in enumerate(values.transpose("temperature", ...), 3):
                mean, spread = each.mean("listener", skipna=False), np.std(each.to_numpy(), 1)
                error, label = spread / each.sizes["listener"] ** 0.5, f"{each.temperature:g}"
                axes.errorbar(
                    each.length, mean, error, c=f"C{colour}", label=f"Temperature {label}"
                )
            axes.set(xscale="log", xlabel="Words a sentence")
            axes.set_xticks(SENTENCE_LENGTHS, map(str, SENTENCE_LENGTHS))
            axes.minorticks_off()
        if "people" in lengths:
            people = lengths.length, lengths.people, lengths.people_se
            choices.errorbar(*people, fmt="ko", ms=4, label="People")
        choices.set(ylim=(0.5, 1.02), ylabel="Word chosen over part-word", title="b  Choices")
        choices.legend(loc="lower left")
        tokens.set(ylim=(0, 1.04), ylabel="Token F", title="c  Words found")
        fig.supxlabel(
            "b, c: the unigram model on simulated streams of Frank's language; mean and SE."
        )
    return fig
