"""A design's probes as weighted sums over a small table.

Any learner's scores are sums over its table of predictions. A linear learner's are linear in its
weights, so it need only learn the few combinations of rows or columns that the scores use.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nevidence.loops import bucket, get, pytree, take
from nevidence.parameters import float_type
from nevidence.representations.encoding import Encoding, Indices

Terms: TypeAlias = list[dict[tuple[int, int], float]]
"""For each query, the weight of each (row, column) of a table."""


@pytree
class Queries:
    """`Terms` as padded arrays."""

    cells: Int[Array, "term query"]
    weights: Float[Array, "term query"]

    def __call__(self, table: Float[Array, "row column setting"]) -> Float[Array, "query setting"]:
        flat = table.reshape(-1, table.shape[-1])

        def add(term: Array, total: Array) -> Array:  # A loop, as `one_kernel` cannot hold a sum.
            weights = get(self.weights, term)[:, None]
            values = take(flat, get(self.cells, term))
            return total + jnp.where(weights != 0, weights * values, 0)

        zeros = jnp.zeros((self.cells.shape[1], flat.shape[1]), flat.dtype)
        return jax.lax.fori_loop(0, len(self.cells), add, zeros, unroll=4)


def as_queries(terms: Terms, columns: int, least: int = 16) -> Queries:
    shape = bucket(max(map(len, terms)), 4), bucket(len(terms), least)
    cells, weights = np.zeros(shape, np.int32), np.zeros(shape, float_type())
    for query, each in enumerate(terms):
        cells[: len(each), query] = [row * columns + column for row, column in each]
        weights[: len(each), query] = list(each.values())
    return Queries(cells, weights)  # type: ignore[arg-type]


def prediction_terms(encoding: Encoding, supports: bool) -> tuple[list[Indices], Terms]:
    """The distinct cue sets, and the queries over (cue set, outcome)."""
    contexts = dict.fromkeys(encoding.event_cues)
    numbers = {cues: (number,) for number, cues in enumerate(contexts)}
    return [*contexts], _terms(encoding, [numbers[cues] for cues in encoding.event_cues], supports)


def weight_terms(encoding: Encoding, supports: bool) -> Terms:
    """The queries over the (cue, outcome) weights of a linear learner."""
    return _terms(encoding, encoding.event_cues, supports)


def _terms(encoding: Encoding, rows: list[Indices], supports: bool) -> Terms:
    """Each item's score and then, on request, its positive and its negative support."""
    items, share = len(encoding.trials), 1 / len(encoding.design.variants)
    counts: list[dict[tuple[int, int], int]] = [
        defaultdict(int) for _ in range(items * (3 if supports else 1))
    ]
    for item, positive, event in encoding.probes:
        for row in rows[event]:
            for outcome in encoding.event_outcomes[event]:
                counts[item][row, outcome] += 1 if positive else -1
                if supports:
                    counts[item + items * (2 - positive)][row, outcome] += 1
    return [{cell: n * share for cell, n in query.items() if n} for query in counts]


class Factors(NamedTuple):
    """Queries of a table T, rewritten as `terms` over T B. `basis` lists the columns of B."""

    basis: list[tuple[tuple[int, float], ...]]
    terms: Terms


def factor(terms: Terms, transpose: bool) -> Factors:
    """Find few combinations of columns (or with `transpose`, of rows) that answer all queries.

    Under grammaticality first, a score compares two labels after the same n-gram. The n-gram's
    weights cancel, so one combination of rows is enough: grammatical minus ungrammatical.
    """
    if transpose:
        terms = [{(column, row): w for (row, column), w in query.items()} for query in terms]
    patterns: dict[tuple[tuple[int, float], ...], int] = {}
    combined: Terms = []
    for query in terms:
        rows = defaultdict(list)
        for (row, column), weight in sorted(query.items()):
            rows[row].append((column, weight))
        combined.append({})
        for row, entries in rows.items():
            scale = entries[0][1]
            pattern = tuple((column, weight / scale) for column, weight in entries)
            combined[-1][row, patterns.setdefault(pattern, len(patterns))] = scale
    used = _numbered(column for pattern in patterns for column, _ in pattern)
    if len(patterns) <= len(used):
        return Factors([*patterns], combined)
    plain = [{(row, used[column]): w for (row, column), w in query.items()} for query in terms]
    return Factors([((column, 1.0),) for column in used], plain)  # type: ignore[misc]


def _numbered(values: Iterable[Hashable]) -> dict[Hashable, int]:
    return {value: number for number, value in enumerate(dict.fromkeys(values))}
