"""The baseline that never generalises."""

from collections import Counter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.learners.strings.base import String, StringModel, check_request
from nevidence.loops import bucket, pad
from nevidence.parameters import float_type
from nevidence.tasks.events import Ragged
from nevidence.tasks.strings import Strings


class Memory(NamedTuple):
    """The first `size` strings are real. Each is followed by the end, and so they are sorted."""

    symbols: Int[Array, " place"]
    starts: Int[Array, " string+1"]
    shares: Float[Array, " string"]
    size: Int[Array, ""]


class Memoriser(StringModel):
    """P(string) = its share of the training strings, which is 0 for any other."""

    def encode(self, data: Strings) -> Memory:
        counts: Counter[String] = Counter()
        for string, count in zip(data.tuples, data.counts.tolist(), strict=True):
            counts[*string, len(data.alphabet)] += count
        strings, room = sorted(counts), bucket(len(counts), 256)
        flat, starts = Ragged.from_lists(strings)
        shares = np.array([counts[string] for string in strings]) / counts.total()
        return Memory(
            pad(flat, bucket(len(flat), 4096)),
            pad(starts, room + 1, dtype=np.int32),
            pad(shares, room, dtype=float_type()),
            np.int32(len(strings)),  # type: ignore[arg-type]
        )

    def learn(self, encoded: Memory, key: PRNGKeyArray) -> Memory:
        return encoded

    def predict(self, state: Memory, query: Any) -> Float[Array, " string"]:
        state, times = jax.tree.map(jnp.asarray, state), jnp.arange(query.symbols.shape[1])
        steps = len(state.shares).bit_length()

        def search(symbols: Array, length: Array) -> Array:
            def compare(string: Array) -> Array:
                stored = state.symbols[state.starts[string] + times]
                differences = jnp.where(times <= length, stored - symbols, 0)
                return differences[jnp.argmax(differences != 0)]

            def halve(step: Array, string: Array) -> Array:
                later = string + (1 << (steps - 1 - step))
                return jnp.where((later < state.size) & (compare(later) <= 0), later, string)

            string = jax.lax.fori_loop(0, steps, halve, 0)
            return jnp.where(compare(string) == 0, jnp.log(state.shares[string]), -jnp.inf)

        return jax.vmap(search)(*query)

    def draw(
        self, state: Memory, data: Strings, size: int, seed: int, longest: int
    ) -> list[String]:
        check_request(size, longest)
        strings, shares = _recall(state)
        drawn = np.random.default_rng(seed).choice(len(strings), size, p=shares / shares.sum())
        return [strings[each] for each in drawn if len(strings[each]) <= longest]

    def likely(self, state: Memory, data: Strings, count: int, longest: int) -> list[String]:
        check_request(count, longest)
        short = {s: share for s, share in zip(*_recall(state), strict=True) if len(s) <= longest}
        least = min(sorted(short.values(), reverse=True)[:count], default=np.inf)
        return [string for string, share in short.items() if share >= least]

    def tables(self, state: Memory, encoded: Memory, data: Strings) -> dict[str, pd.DataFrame]:
        strings, shares = _recall(state)
        table = pd.DataFrame({"string": map(data.spell, strings), "probability": shares})
        return {"strings": table.sort_values("probability", ascending=False, kind="stable")}


def _recall(state: Memory) -> tuple[list[String], Float[np.ndarray, " string"]]:
    flat, starts, size = state.symbols.tolist(), state.starts.tolist(), int(state.size)
    strings = [tuple(flat[starts[each] : starts[each + 1] - 1]) for each in range(size)]
    return strings, np.asarray(state.shares, float)[:size]
