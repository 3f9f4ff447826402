"""What the evaluation of languages needs from a learner."""

import abc
import functools
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Array, Float, Int

from nevidence.errors import InputError, whole_number
from nevidence.learners.structure import StructureLearner, predicted
from nevidence.loops import bucket
from nevidence.tasks.events import Ragged
from nevidence.tasks.strings import Strings

String: TypeAlias = tuple[int, ...]
"""Symbols by their numbers in the alphabet. A model may generate the empty string."""

MAX_PADDED_SYMBOLS = 500_000_000
MAX_REQUESTED = 10_000_000
MAX_LONGEST = 1_000_000


class Padded(NamedTuple):
    """Strings as rows of one length. `end`, the alphabet's size, fills each row: at least once."""

    symbols: Int[Array, "string time"]
    lengths: Int[Array, " string"]


def padded(rows: Ragged, end: int) -> Padded:
    """A row for each string. Its length is rounded up, so that calls share compiled code."""
    shape = len(rows.sizes), bucket(int(rows.sizes.max(initial=0)) + 1, 16)
    if shape[0] * shape[1] > MAX_PADDED_SYMBOLS:
        raise InputError(
            f"{len(rows.sizes):,} strings of up to {rows.sizes.max():,} symbols are over the "
            f"limit of {MAX_PADDED_SYMBOLS:,} for their number × the longest."
        )
    symbols = np.full(shape, end, np.int32)
    symbols[rows.owners, np.arange(len(rows.flat)) - rows.starts[rows.owners]] = rows.flat
    return Padded(symbols, rows.sizes.astype(np.int32))  # type: ignore[arg-type]


def check_request(number: int, longest: int) -> None:
    """Refuse what `draw` and `likely` cannot be asked for."""
    whole_number("The number of strings", number, 1, MAX_REQUESTED)
    whole_number("longest", longest, 0, MAX_LONGEST)


class StringModel(StructureLearner):
    """A learner whose state is a distribution over strings.

    A query is a list of strings, a file of them, or `Strings`. Any subclass' `encode` is given
    only the `members` of labelled strings, so that none learns negative examples as its language.
    """

    reads = Strings

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not inspect.isfunction(encode := inspect.getattr_static(cls, "encode")):
            return

        @functools.wraps(encode)
        def encode_members(self: StringModel, data: Strings) -> Any:
            if data.test is not None:
                _ = data.test.members  # Unclear labels there should not cost a long run.
            return encode(self, data.members)

        cls.encode = encode_members  # type: ignore[method-assign, assignment]

    def encode_query(self, data: Strings, query: Any) -> tuple[Any, dict[str, Sequence[Any]]]:
        texts, rows = data.number(query)
        labels: Any = np.array(texts, object)  # Else each would take the room of the longest.
        return self.encode_strings(data, rows), {"string": labels}

    def encode_strings(self, data: Strings, rows: Ragged) -> Any:
        """What `predict` reads."""
        return padded(rows, len(data.alphabet))

    def perplexity(self, state: Any, data: Strings, query: Any = None) -> float:
        """exp(mean surprisal) over the symbols and ends of a query, or of the training strings.

        Strings that are labelled as outside the language do not count.
        """
        strings = (data if query is None else data.alike(query)).members
        total = self.total_surprisal(state, data, strings)
        with np.errstate(over="ignore"):
            return float(np.exp(total / ((strings.rows.sizes + 1) @ strings.counts)))

    def total_surprisal(self, state: Any, data: Strings, strings: Strings) -> float:
        """-log P of strings in the alphabet of `data`, each as often as it occurs."""
        values = predicted(self, state, self.encode_strings(data, strings.rows))
        return -float(np.asarray(values, float) @ strings.counts)

    def scores(self, state: Any, encoded: Any, data: Strings) -> dict[str, float]:
        return {"test_perplexity": self.perplexity(state, data, data.test)} if data.test else {}

    @abc.abstractmethod
    def predict(self, state: Any, query: Any) -> Float[Array, " string"]:
        """Each whole string's log probability; -inf if it is impossible."""

    @abc.abstractmethod
    def draw(self, state: Any, data: Strings, size: int, seed: int, longest: int) -> list[String]:
        """Sample `size` strings, and leave out any over `longest` symbols. Called outside `jit`."""

    @abc.abstractmethod
    def likely(self, state: Any, data: Strings, count: int, longest: int) -> list[String]:
        """Distinct strings that include the `count` most probable and any tied with the last.

        They come in any order, and none is over `longest` symbols. Called outside `jit`.
        """
