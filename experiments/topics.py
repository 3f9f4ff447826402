"""A topic model recovers planted topics, reads news, and associates words as no distance can.

The bars are those of Griffiths & Steyvers (2004). A chain recovers them if it has a topic close to
each of the ten. The result for Reuters is from a random start, like its reference, since our search
for a start was tuned to the log joint. Association is that of Griffiths, Steyvers & Tenenbaum
(2007): a word with two senses is close to two words that are far from each other.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

import nevidence as ne

SIDE = 5
BARS = np.vstack([np.eye(SIDE).repeat(SIDE, 1), np.tile(np.eye(SIDE), SIDE)]) / SIDE
RECOVERED = 0.1  # The most total variation between a bar and its topic.
REUTERS_REFERENCE = -7.852, "peer: tomotopy 0.14, one run of 500 sweeps"
TOPICS, CUES, ASSOCIATES = 20, 300, 10
STARTS = {"After the search": {}, "From a random start": {"search": 0}}


def run(
    data_dir: str | None = None,
    seed: int = 0,
    chains: int = 2,
    sweeps: int = 500,
    bar_documents: int = 2000,
    bar_chains: int = 20,
) -> ne.Report:
    random, options = np.random.default_rng(seed), dict[str, Any](seeds=chains, seed=seed)
    sizes, found, rows = {"": bar_documents, "_from_half": bar_documents // 2}, [], list[Any]()
    for suffix, size in sizes.items():
        images, model = (
            simulated(random, BARS, size, 1),
            ne.TopicModel(len(BARS), 1, 1, sweeps=sweeps),
        )
        found += [[*map(matched, ne.learn(images, model, seeds=bar_chains, seed=seed, points=1))]]
        worst = (abs(found[-1] - BARS).sum(2) / 2).max(1)
        rows += [(f"bars_recovered{suffix}", (worst < RECOVERED).mean(), None)]
        rows += [(f"bars_largest_error{suffix}", np.median(worst), None)]
    about = (
        f"Bars: the share of {bar_chains} chains that recover all ten, and the median of their "
        f"worst errors, from {bar_documents:,} documents and from {bar_documents // 2:,}."
    )

    if data_dir is None:
        name, source = "simulated", "Simulated documents. Give data_dir to read the Reuters news."
        news = simulated(random, random.dirichlet(np.full(1000, 0.02), TOPICS), 400, alpha=0.1)
    else:
        name, source = "reuters", "Data: Reuters, from the lda package. The bars are simulated."
        counts = ne.find_data(data_dir, "topic_corpora/reuters.ldac")
        news = ne.read_documents(counts, ne.find_data(data_dir, "topic_corpora/reuters.tokens"))
    runs = {
        label: ne.learn(news, ne.TopicModel(TOPICS, sweeps=sweeps, **start), points=100, **options)
        for label, start in STARTS.items()
    }
    searched = runs["After the search"]
    levels = [float(each.results["log_joint_per_token"].mean()) for each in runs.values()]
    learner, state = best(searched)
    topics = learner.tables(state, searched.encoded, news)["topics"]
    common = np.argsort(-news.counts.sum(0), kind="stable")[:CUES]
    association = np.asarray(learner.predict(state, common))[:, common]
    triples = chains_of_association(association, [news.words[i] for i in common])
    results = ne.quantities(
        [
            *rows,
            (
                f"{name}_log_joint_per_token",
                levels[1],
                *(REUTERS_REFERENCE if data_dir else [None]),
            ),
            (f"{name}_log_joint_per_token_after_search", levels[0], None),
            ("triangle_violations", (triples["excess"] > 0).mean(), None),
        ]
    )
    return ne.Report(
        shown=[source, about, "", results, "", topics, "", triples.head(5)],
        tables={"results": results, "topics": topics, "triples": triples.head(1000)},
        figures={"topics": draw(found[0][0], runs, triples, source)},
    )


def simulated(random: np.random.Generator, topics: np.ndarray, size: int, alpha: float) -> Any:
    """Documents of 100 words from the model."""
    mixtures = random.dirichlet(np.full(len(topics), alpha), size)
    words = [f"w{index}" for index in range(topics.shape[1])]
    return ne.read_documents(random.multinomial(100, mixtures @ topics), words)


def best(learned: Any) -> Any:
    """The chain that ends at the highest log joint."""
    return learned[int(learned.results["log_joint_per_token"].to_numpy().argmax())]


def matched(run: Any) -> np.ndarray:
    """The topics, in the order of the bars that they pair with best."""
    found = np.asarray(run.learner.word_probabilities(run.state))
    return found[linear_sum_assignment(abs(BARS[:, None] - found).sum(2))[1]]


def chains_of_association(association: np.ndarray, words: list[str]) -> pd.DataFrame:
    """Each word's strongest associates, and theirs.

    Were association exp(-distance), P(last | first) could not fall below the `bound`
    P(middle | first) P(last | middle). `excess` is the log of the ratio by which it does.
    """
    others = association - np.diag(np.diag(association))
    strongest = np.argsort(-others, axis=1, kind="stable")[:, :ASSOCIATES]
    places = np.arange(len(words))[:, None, None], strongest[..., None], strongest[strongest]
    first, middle, last = (each.ravel() for each in np.broadcast_arrays(*places))
    names = np.array(words)
    triples = pd.DataFrame({"first": names[first], "middle": names[middle], "last": names[last]})
    triples["bound"] = association[first, middle] * association[middle, last]
    triples["direct"] = association[first, last]
    triples["excess"] = np.log(triples["bound"] / triples["direct"])
    return triples[first != last].sort_values("excess", ascending=False, ignore_index=True)


def draw(found: np.ndarray, runs: dict[str, Any], triples: pd.DataFrame, source: str) -> Figure:
    with ne.figure(size=(8.6, 4.8)) as (fig, unused):
        unused.remove()
        top, bottom = fig.subfigures(2, 1, height_ratios=[1, 3])  # type: ignore[misc]
        top.suptitle(
            "a  The first chain's topics, from mixtures of bars", x=0.01, ha="left", weight="bold"
        )
        for axes, topic in zip(top.subplots(1, len(found)), found, strict=True):
            axes.imshow(topic.reshape(SIDE, SIDE), cmap="Blues", vmin=0, vmax=1 / SIDE)
            axes.axis("off")

        course, triangle = bottom.subplots(1, 2)
        for index, (label, learned) in enumerate(runs.items()):
            trace = learned.results["log_joint"] / learned.data.num_tokens
            lines = course.plot(trace["sweep"], trace.T, color=f"C{index}", lw=1)
            lines[0].set_label(label)
        course.set(title="b  Each chain's course", xlabel="Sweep", ylabel="Log joint per token")
        course.legend(loc="lower right")

        points, broken = np.log10(triples[["bound", "direct"]].to_numpy()), triples["excess"] > 0
        for chosen, colour in (~broken, "0.6"), (broken, "C4"):
            triangle.plot(*points[chosen].T, ".", color=colour, ms=2, alpha=0.4, rasterized=True)
        ends = points[:, 0].min(), points[:, 0].max()
        triangle.plot(ends, ends, "k", lw=1, label="The least that a distance allows")
        example = " → ".join(triples.loc[0, ["first", "middle", "last"]])
        triangle.plot(*points[0], "ko", mfc="none", label=example)
        triangle.set(
            title=f"c  {broken.mean():.1%} break the triangle inequality",
            xlabel="log₁₀ P(middle | first) P(last | middle)",
            ylabel="log₁₀ P(last | first)",
        )
        triangle.set_ylim(bottom=points[:, 1].min() - 0.9)
        triangle.legend(loc="lower right")
        fig.supxlabel(source)
    return fig
