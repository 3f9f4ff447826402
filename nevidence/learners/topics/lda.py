"""Latent Dirichlet allocation, and word association as its prediction."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from nevidence.draws import uniforms
from nevidence.errors import InputError, listing, whole_number
from nevidence.learners.rising import log_rising
from nevidence.learners.structure import ChainLearner
from nevidence.learners.topics.sampler import Assignment, Items, Sweep, room_for
from nevidence.learners.topics.start import Start, plan_start, search
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.documents import Documents

MAX_TOPICS = 10_000
MAX_CELLS = 1_000_000_000
SHOWN_WORDS = 10


class Corpus(NamedTuple):
    """Documents as the sampler reads them."""

    tokens: Items
    firsts: UInt32[Array, " word"]
    start: Start


class TopicModel(ChainLearner):
    """Each document mixes topics, and each topic is a distribution over words.

        theta_d ~ Dirichlet(alpha), phi_k ~ Dirichlet(beta), z ~ theta_d, w ~ phi_z

    Blei, Ng & Jordan (2003), by the collapsed Gibbs sampler of Griffiths & Steyvers (2004):

        P(z = k | rest) ∝ (n_kw + beta) / (n_k + V beta) (n_dk + alpha)

    Attributes:
        topics: The number of topics.
        alpha: Each topic's prior count in a document.
        beta: Each word's prior count in a topic.
        search: Passes of a search for a good start. By default there is one for every six sweeps,
            up to 100. With 0, each token starts in a random topic.
    """

    reads: ClassVar = Documents
    takes_turns: ClassVar[bool] = True
    predicts_probabilities: ClassVar[bool] = True

    topics: int = eqx.field(default=20, static=True)
    alpha: Scalar = parameter(0.1, low=1e-6, high=1e3)
    beta: Scalar = parameter(0.01, low=1e-6, high=1e3)
    search: int | None = eqx.field(default=None, static=True)

    def __check_init__(self) -> None:
        whole_number("topics", self.topics, 1, MAX_TOPICS)
        whole_number("search", self.passes, 0, 1000)

    @property
    def passes(self) -> int:
        """The length of the search."""
        return min(math.ceil(self.length / 6), 100) if self.search is None else self.search

    def encode(self, data: Documents) -> Corpus:
        counts, topics = data.counts, int(self.topics)
        if topics * max(counts.shape) > MAX_CELLS:
            raise InputError(
                f"{topics:,} topics by {max(counts.shape):,} words or documents is over the limit "
                f"of {MAX_CELLS:,} cells. Ask for fewer topics, or cut the vocabulary."
            )
        words = counts.indices.astype(np.uint32)
        groups = Items(words, counts.indptr.astype(np.uint32), counts.data)
        starts = np.append(0, counts.data.cumsum())[counts.indptr].astype(np.uint32)
        tokens = Items(words.repeat(counts.data), starts)
        room = room_for(counts.sum(0), topics)
        firsts = (room.cumsum() - room).astype(np.uint32)
        start = plan_start(tokens, groups if self.passes else None, room, topics)
        return Corpus(tokens, firsts, start)

    def init(self, encoded: Corpus, key: PRNGKeyArray) -> Assignment:
        return search(encoded.start, encoded.firsts, self.alpha, self.beta, int(self.passes), key)

    def sweep(
        self, state: Assignment, encoded: Corpus, key: PRNGKeyArray, time: Int[Array, ""]
    ) -> Assignment:
        alpha, beta = jnp.asarray(self.alpha), jnp.asarray(self.beta)
        draws = uniforms(key, len(state.by_item))
        return Sweep(encoded.tokens, encoded.firsts, draws, alpha, beta)(state)

    def objective(self, state: Assignment, encoded: Corpus) -> Float[Array, ""]:
        """log P(w, z), with theta and phi integrated out."""
        lengths = jnp.diff(encoded.tokens.starts)
        return (
            _log_evidence(self.beta, state.counts)
            - _log_evidence(self.beta * len(state.ends), state.by_topic)
            + _log_evidence(self.alpha, state.by_document)
            - _log_evidence(self.alpha * self.topics, lengths)
        )

    def word_probabilities(self, state: Assignment) -> Float[Array, "topic word"]:
        """The posterior mean of phi: (n_kw + beta) / (n_k + V beta)."""
        slots, num_words = jnp.arange(len(state.counts), dtype=jnp.uint32), len(state.ends)
        words = jnp.searchsorted(state.ends, slots, side="right")
        counts = jnp.zeros((len(state.by_topic), num_words), jnp.int32)
        counts = counts.at[state.topics, words].add(state.counts, mode="drop")
        return (counts + self.beta) / (state.by_topic[:, None] + num_words * self.beta)

    def topic_probabilities(self, state: Assignment) -> Float[Array, "document topic"]:
        """The posterior mean of theta: (n_dk + alpha) / (n_d + K alpha)."""
        weights = state.by_document.reshape(-1, len(state.by_topic)) + self.alpha
        return weights / weights.sum(1, keepdims=True)

    def encode_query(
        self, data: Documents, query: str | Sequence[str]
    ) -> tuple[Int[np.ndarray, " cue"], dict[str, Sequence[Any]]]:
        """A query is a cue word, or a list of them."""
        many = isinstance(query, Iterable) and not isinstance(query, str)
        cues = [unicodedata.normalize("NFC", str(cue)) for cue in (query if many else [query])]
        if not cues:
            raise InputError("The query has no words.")
        places = {word: place for place, word in enumerate(data.words)}
        found = [places.get(cue, places.get(cue.lower(), -1)) for cue in cues]
        if unknown := [cue for cue, place in zip(cues, found, strict=True) if place < 0]:
            raise InputError(f"{data.name} does not have the word {listing(unknown)}.")
        return np.array(found, np.int32), {"cue": cues, "word": data.words}

    def predict(self, state: Assignment, query: Int[Array, " cue"]) -> Float[Array, "cue word"]:
        """Word association (Griffiths, Steyvers & Tenenbaum 2007).

        P(w2 | w1) = sum_k P(w2 | k) P(k | w1), where topics are equally likely before the cue.
        """
        words = self.word_probabilities(state)
        cued = words[:, query]
        return jnp.matmul((cued / cued.sum(0, keepdims=True)).T, words, precision="highest")

    def scores(self, state: Assignment, encoded: Corpus, data: Documents) -> dict[str, float]:
        return {"log_joint_per_token": float(_objective(self, state, encoded)) / data.num_tokens}

    def tables(
        self, state: Assignment, encoded: Corpus, data: Documents
    ) -> dict[str, pd.DataFrame]:
        """Each topic's commonest words, and the topics of the tokens of each word and document."""
        sizes, numbers = state.by_topic, np.arange(len(state.by_topic))
        slots = np.flatnonzero(state.counts)
        slots = slots[np.lexsort((-state.counts[slots], state.topics[slots]))]
        topic, count, beta = state.topics[slots], state.counts[slots], float(self.beta)
        word = np.array(data.words, object)[np.searchsorted(state.ends, slots, side="right")]
        chance = (count + beta) / (sizes[topic] + len(data.words) * beta)
        words = pd.DataFrame({"topic": topic, "word": word, "count": count, "probability": chance})
        best = words.groupby("topic").head(SHOWN_WORDS).groupby("topic")["word"].agg(" ".join)
        summary = {"share": sizes / sizes.sum(), "words": best.reindex(numbers).fillna("").values}
        by_document, alpha = state.by_document.reshape(-1, len(sizes)), float(self.alpha)
        row, column = np.nonzero(by_document)
        count, name = by_document[row, column], np.array(data.names, object)[row]
        chance = (count + alpha) / (by_document.sum(1)[row] + len(sizes) * alpha)
        documents = {"document": name, "topic": column, "count": count, "probability": chance}
        return {
            "topics": pd.DataFrame({"topic": numbers, **summary}),
            "words": words,
            "documents": pd.DataFrame(documents),
        }


_objective = jax.jit(TopicModel.objective)


def _log_evidence(prior: Scalar, counts: Int[Array, " cell"]) -> Float[Array, ""]:
    return log_rising(prior, counts.astype(float)).sum(where=counts > 0)
