"""The inside algorithm, over a chart in which all strings share their common substrings."""

from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from nevidence.errors import InputError
from nevidence.loops import bucket, pad
from nevidence.tasks.events import Ragged

BLOCK = 16
LEAST_BLOCKS = 16
MAX_SPLITS = 200_000_000
NOTHING = -1e30  # The log scale of a row of zeros.

Rules: TypeAlias = Float[Array, "parent left right"]
"""Symbols are the nonterminals and then the terminals. The last `right` stands for no symbol.

The last `parent` is the root, which becomes one nonterminal. The others become two symbols, or one
terminal.
"""


class Chart(NamedTuple):
    """A row for each distinct substring. Row 0 is empty; then come terminals, and the wildcard.

    The longer substrings follow in blocks, each of which depends on earlier rows only.

    Attributes:
        splits: For each block, the rows of the two parts of each split of each substring.
        blocks: How many blocks are not padding.
        wholes: The row of each whole string.
    """

    splits: Int[Array, "block 2 row split"]
    blocks: Int[Array, ""]
    wholes: Int[Array, " string"]


def make_chart(strings: Ragged, terminals: int) -> Chart:
    """The symbol number `terminals` is the wildcard, which matches any."""
    flat, sizes = strings.flat.astype(np.int64), strings.sizes
    left = np.repeat(strings.starts[1:], sizes) - np.arange(len(flat))
    width, first = bucket(int(sizes.max()), 8), terminals + 2
    if width * len(flat) > MAX_SPLITS:
        raise _too_long(sizes)
    rows = np.zeros((width + 1, len(flat)), np.int32)  # By length and starting place.
    rows[1], levels = flat + 1, []
    for length in range(2, sizes.max() + 1):
        starts = np.flatnonzero(left >= length)
        pairs = (
            rows[length - 1, starts].astype(np.int64) * (terminals + 1) + flat[starts + length - 1]
        )
        kinds, distinct = pd.factorize(pairs)
        rows[length, starts], examples = first + kinds, np.zeros((len(distinct), 1), int)
        examples[kinds, 0], cuts = starts, np.arange(1, length)
        size = -(-len(distinct) // BLOCK) * BLOCK
        if (first := first + size) * width > MAX_SPLITS:
            raise _too_long(sizes)
        levels.append(
            pad([rows[cuts, examples], rows[length - cuts, examples + cuts]], 2, size, width - 1)
        )
    splits = np.concatenate([np.zeros((2, 0, width - 1), np.int32), *levels], 1)
    blocks = splits.reshape(2, -1, BLOCK, width - 1).swapaxes(0, 1)
    room = 1 << (max(len(blocks), LEAST_BLOCKS) - 1).bit_length()
    wholes = rows[sizes, strings.starts[:-1]]
    return Chart(pad(blocks, room), np.int32(len(blocks)), wholes)  # type: ignore[arg-type]


def _too_long(sizes: Int[np.ndarray, " string"]) -> InputError:
    return InputError(
        f"Parsing {len(sizes):,} strings of up to {sizes.max():,} symbols is over the limit of "
        f"{MAX_SPLITS:,} splits. Give fewer or shorter strings."
    )


class Inside(NamedTuple):
    """P(substring | symbol) is `values` times exp(`scales`), so that it cannot underflow."""

    values: Float[Array, "row symbol"]
    scales: Float[Array, " row"]


def _single_symbols(rules: Rules) -> Float[Array, "row symbol"]:
    terminals = rules.shape[1] - len(rules) + 1
    matches = np.vstack([np.zeros(terminals), np.eye(terminals), np.ones(terminals)])
    words = jnp.matmul(matches, rules[:-1, -terminals:, -1].T, precision="highest")
    return jnp.concatenate([words, matches.astype(words.dtype)], 1)


def _combine(rules: Rules, parts: Array, weights: Array) -> Float[Array, "row parent"]:
    pairs = jnp.einsum("bsi,bsj->bij", parts[0] * weights[..., None], parts[1], precision="highest")
    return jnp.einsum("bij,kij->bk", pairs, rules[:-1, :, :-1], precision="highest")


def inside(rules: Rules, chart: Chart) -> Inside:
    singles = _single_symbols(rules)

    def fill(block: Array, found: Inside) -> Inside:
        splits, row = jnp.asarray(chart.splits)[block], len(singles) + BLOCK * block
        scales = found.scales[splits].sum(0)
        largest = scales.max(1)
        values = _combine(rules, found.values[splits], jnp.exp(scales - largest[:, None]))
        size = values.max(1)
        scales = jnp.where(size > 0, largest + jnp.log(size), NOTHING)
        values /= jnp.where(size > 0, size, 1)[:, None]
        return Inside(
            jax.lax.dynamic_update_slice(found.values, values, (row, jnp.zeros_like(row))),
            jax.lax.dynamic_update_slice(found.scales, scales, (row,)),
        )

    values = jnp.pad(singles, ((0, BLOCK * len(chart.splits)), (0, 0)))
    first = Inside(values, jnp.zeros(len(values)).at[0].set(NOTHING))
    return jax.lax.fori_loop(0, chart.blocks, fill, first)


def log_probabilities(rules: Rules, chart: Chart, found: Inside) -> Float[Array, " string"]:
    values = jnp.matmul(found.values[chart.wholes], rules[-1, :, -1], precision="highest")
    return jnp.log(values) + found.scales[chart.wholes]


def outside(rules: Rules, chart: Chart, found: Inside, weights: Float[Array, " string"]) -> Rules:
    """The gradient of the strings' weighted log probabilities with respect to the rules."""
    singles, from_singles = jax.vjp(_single_symbols, rules)
    wholes, root = found.values[chart.wholes], rules[-1, :, -1]
    values = jnp.matmul(wholes, root, precision="highest")
    ratios = jnp.where(values > 1e-25, weights / values, 0)

    def empty(step: Array, carry: Any) -> Any:
        (slopes, gradient), block = carry, chart.blocks - 1 - step
        splits, row = jnp.asarray(chart.splits)[block], len(singles) + BLOCK * block
        own = jax.lax.dynamic_slice_in_dim(found.scales, row, BLOCK)[:, None]
        shares = jnp.exp(jnp.minimum(found.scales[splits].sum(0) - own, 50))
        back = jax.vjp(
            lambda own, parts: _combine(own, parts, shares), rules, found.values[splits]
        )[1]
        more, parts = back(jax.lax.dynamic_slice_in_dim(slopes, row, BLOCK)[:, : len(rules) - 1])
        return slopes.at[splits].add(parts), gradient + more

    slopes = jnp.zeros_like(found.values).at[chart.wholes].add(jnp.outer(ratios, root))
    gradient = (
        jnp.zeros_like(rules).at[-1, :, -1].set(jnp.matmul(ratios, wholes, precision="highest"))
    )
    slopes, gradient = jax.lax.fori_loop(0, chart.blocks, empty, (slopes, gradient))
    return gradient + from_singles(slopes[: len(singles)])[0]
