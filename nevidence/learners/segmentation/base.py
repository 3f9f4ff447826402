"""What segmenters share: their scores and tables, and the annealed walk over boundaries."""

import abc
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from nevidence.draws import uniforms
from nevidence.errors import whole_number
from nevidence.learners.rising import log_rising
from nevidence.learners.segmentation.substrings import UNIQUE, Substrings, at, index_substrings
from nevidence.learners.structure import ChainLearner, StructureLearner
from nevidence.loops import get, put, when
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.utterances import EDGE, Utterances

T = TypeVar("T")

Boundaries: TypeAlias = Bool[Array, " place"]
"""Whether a word or an edge starts at each place of the stream."""

Places: TypeAlias = tuple[UInt32[Array, ""], ...]
"""The two boundaries before a place, the place itself, and the two after it."""


class Segmenter(StructureLearner):
    """Puts boundaries into utterances. Its state has the field `boundaries`.

    A query is a list of words, or a file of them.
    """

    reads = Utterances

    def scores(self, state: Any, encoded: Any, data: Utterances) -> dict[str, float]:
        """Precision, recall and F of word tokens, of inner boundaries, and of the lexicon."""
        if data.truth is None:
            return {}
        both = state.boundaries[: len(data.stream)], data.truth
        spans = [set(_spans(each, data)) for each in both]
        sets: dict[str, list[set[Any]]] = {
            "token": spans,
            "boundary": [set(np.flatnonzero(each & ~data.is_fixed).tolist()) for each in both],
            "lexicon": [{data.text[start:stop] for start, stop in each} for each in spans],
        }
        scores = {}
        for name, (found, true) in sets.items():
            hits = len(found & true)
            scores[f"{name}_precision"] = hits / max(len(found), 1)
            scores[f"{name}_recall"] = hits / len(true)
            scores[f"{name}_f"] = 2 * hits / (len(found) + len(true))
        return scores

    def tables(self, state: Any, encoded: Any, data: Utterances) -> dict[str, pd.DataFrame]:
        spans = _spans(state.boundaries[: len(data.stream)], data)
        counts = Counter(data.text[start:stop] for start, stop in spans)
        spelled = {piece: data.spell(piece) for piece in counts}
        between, lines = " | " if data.separator.isspace() else " ", list[list[str]]()
        for start, stop in spans:
            if ord(data.text[start - 1]) == EDGE:
                lines.append([])
            lines[-1].append(spelled[data.text[start:stop]])
        lexicon = [(spelled[piece], count) for piece, count in counts.most_common()]
        return {
            "lexicon": pd.DataFrame(lexicon, columns=["word", "count"]),
            "segmentation": pd.DataFrame({"utterance": [*map(between.join, lines)]}),
        }


def _spans(boundaries: Any, data: Utterances) -> list[tuple[int, int]]:
    starts = np.flatnonzero(boundaries)
    is_word = data.stream[starts[:-1]] != EDGE
    return list(zip(starts[:-1][is_word].tolist(), starts[1:][is_word].tolist(), strict=True))


class Candidates(NamedTuple):
    """Words to ask about. `start` is where one first occurs, and 0, an edge, if it never does."""

    number: UInt32[Array, " word"]
    start: UInt32[Array, " word"]
    length: UInt32[Array, " word"]
    alphabet: Float[Array, ""]

    def look_up(self, counts: Array, boundaries: Boundaries) -> Array:
        is_word = boundaries[self.start] & (self.start > 0)
        is_word &= following(boundaries)[self.start] == self.start + self.length
        return jnp.where(self.number == UNIQUE, is_word, counts[self.number])


class LexicalSegmenter(Segmenter, ChainLearner):
    """Samples one boundary at a time, under a lexicon that spells new words at random:

    P0(w) = stop (1 - stop)^(length - 1) / alphabet^length.

    Attributes:
        stages: The odds are raised to the power 1 / stages, 2 / stages, ..., 1, each for an equal
            share of the sweeps. With one stage there is no annealing.
        temperature: Divides that power. Only at 1 does the sampler end in the posterior.
    """

    takes_turns: ClassVar[bool] = True
    has_pairs: ClassVar[bool]
    stop: eqx.AbstractVar[Scalar]
    stages: int = eqx.field(default=10, static=True, kw_only=True)
    temperature: Scalar = parameter(1.0, positive=True, kw_only=True)

    def __check_init__(self) -> None:
        whole_number("stages", self.stages, 1, 10_000)

    @property
    def annealing(self) -> int:
        return self.length * (int(self.stages) - 1) // int(self.stages)

    @abc.abstractmethod
    def predict(self, state: Any, query: Candidates) -> Float[Array, " word"]:
        """The log probability of drawing each word from the lexicon."""

    def encode_query(
        self, data: Utterances, query: Any
    ) -> tuple[Candidates, dict[str, Sequence[str]]]:
        pieces, index = data.pieces(query), index_substrings(data, self.has_pairs)
        start = np.array([max(data.text.find(each), 0) for each in pieces.values()], np.uint32)
        length = np.array([*map(len, pieces.values())], np.uint32)
        entry = index.offsets[start] + length - 1
        repeats = (start > 0) & (entry < index.offsets[start + 1])
        number = np.where(repeats, np.take(index.numbers, entry, mode="clip"), UNIQUE)
        return Candidates(number, start, length, index.alphabet), {"word": [*pieces]}  # type: ignore[arg-type]

    def log_spelling(self, length: Any, alphabet: Array) -> Array:
        """log P0."""
        longer = jax.scipy.special.xlog1py(length - 1.0, -self.stop)
        return jnp.log(self.stop) + longer - length * jnp.log(alphabet)

    def thresholds(
        self, index: Substrings, key: PRNGKeyArray, time: Int[Array, ""]
    ) -> Float[Array, " place"]:
        """The log odds above which each place gets a boundary in this sweep."""
        stage = jnp.minimum(jnp.ceil((time + 1.0) * self.stages / self.length), self.stages)
        draws = uniforms(key, len(index.is_free))
        return jnp.log(draws / (1 - draws)) * (self.temperature * self.stages / stage)


def random_boundaries(index: Substrings, key: PRNGKeyArray) -> Boundaries:
    """The stream's end counts as a boundary."""
    chosen = jax.random.bernoulli(key, shape=index.is_free.shape) | ~index.is_free
    return chosen & (jnp.arange(len(chosen)) <= index.size)


def following(boundaries: Boundaries) -> UInt32[Array, " place"]:
    """The next boundary after each place."""

    def look(later: Array, here: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(here[1], here[0], later), later

    places = jnp.arange(len(boundaries), dtype=jnp.uint32)
    return jax.lax.scan(look, places[-1], (places, boundaries), reverse=True)[1]


def walk(
    index: Substrings,
    boundaries: Boundaries,
    after: UInt32[Array, " place"],
    counts: T,
    decide: Callable[[T, Array, Places], UInt32[Array, ""]],
    flip: Callable[[T, Array, Places, UInt32[Array, ""]], T],
) -> tuple[Boundaries, T]:
    """Visit every free place from left to right, inside a kernel. `after` is `following`.

    `decide(counts, is_boundary, places)` returns 0 to leave the place as it is. Any other verdict
    goes to `flip`, which returns the new counts. Most places stay, so the inner loop only reads.
    """

    def around(earlier: Array, start: Array, place: Array) -> Places:
        return earlier, start, place, get(after, place), get(after, get(after, place))

    def passed(is_boundary: Array, earlier: Array, start: Array, place: Array) -> Places:
        """The cursor at the next place or, if that is an edge, inside the next utterance."""
        onward = (
            jnp.where(is_boundary, start, earlier),
            jnp.where(is_boundary, place, start),
            place + 1,
        )
        ends = get(index.is_edge, place + 1)
        return tuple(jnp.where(ends, place + i, each) for i, each in enumerate(onward, 1))

    def to_next_flip(carry: tuple[Places, Boundaries, T]) -> tuple[Places, Boundaries, T]:
        cursor, boundaries, counts = carry

        def visit(carry: tuple[Array, Places, Places]) -> tuple[Array, Places, Places]:
            cursor = carry[2]
            was = get(after, cursor[2] - 1) == cursor[2]
            verdict = jnp.where(
                get(index.is_free, cursor[2]), decide(counts, was, around(*cursor)), 0
            )
            return verdict, cursor, passed(was, *cursor)

        verdict, cursor, _ = jax.lax.while_loop(
            lambda carry: (carry[0] == 0) & (carry[2][2] < index.size),
            visit,
            (jnp.uint32(0), cursor, cursor),
        )
        was = get(after, cursor[2] - 1) == cursor[2]
        counts = when(verdict != 0, lambda each: flip(each, was, around(*cursor), verdict), counts)
        now = was != (verdict != 0)
        return passed(now, *cursor), put(boundaries, cursor[2], now), counts

    first: Any = (jnp.uint32(0), jnp.uint32(0), jnp.uint32(1)), boundaries, counts
    return jax.lax.while_loop(lambda carry: carry[0][2] < index.size, to_next_flip, first)[1:]


def tokens_like(counts: Array, number: Array) -> Array:
    """How many tokens share each token's number."""
    return jnp.where(number == UNIQUE, 1, at(counts, number))


def log_repeats(log_weight: Array, count: Array) -> Array:
    """`log_rising` of a weight that may underflow, for a count of 1 or more."""
    return log_weight + log_rising(jnp.exp(log_weight) + 1, count - 1)
