"""Bayesian induction of a probabilistic context-free grammar."""

import random
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.errors import InputError, whole_number
from nevidence.learners.grammar import chart as charts
from nevidence.learners.grammar import search
from nevidence.learners.grammar.evidence import MAX_READ, Evidence, gather
from nevidence.learners.grammar.readable import plain_rules, written
from nevidence.learners.strings.base import String, StringModel, check_request
from nevidence.learners.structure import IterativeLearner
from nevidence.tasks.events import Ragged
from nevidence.tasks.pcfg import Grammar
from nevidence.tasks.rules import Rule
from nevidence.tasks.strings import Strings

MAX_TERMINALS = 64
MAX_LENGTH = 500
FINALISTS = 4
WIDER = 10  # The finalists are judged on so many times the substrings.
FULL = 250_000  # The winner is mended on this many, which is all of most samples.
MENDS = 16


class Encoded(NamedTuple):
    """The evidence that the search reads, that its finalists meet, and that the winner meets."""

    narrow: Evidence
    wide: Evidence
    full: Evidence


class Search(NamedTuple):
    """All chains, and the grammar chosen from them after the last sweep."""

    chains: search.Chain
    chosen: search.Chain


class GrammarInduction(StringModel, IterativeLearner):
    """Seeks the grammar with the highest P(grammar) P(strings | grammar), after Horning (1969).

    The prior falls exponentially with the length of the grammar's description, and the likelihood
    sums over derivations. In each sweep every chain changes its grammar and re-estimates it.
    The grammar that it ends with generates every training string, or else the run fails.

    Attributes:
        nonterminals: The most that a grammar may have, with its rules in binary form.
        chains: Searches at once. In the second half, the worst give way to copies of the best.
        substrings: The search reads the shortest strings, up to this many distinct substrings.
    """

    takes_turns: ClassVar[bool] = True
    objective_name: ClassVar[str] = "log_posterior"
    nonterminals: int = eqx.field(default=12, static=True)
    chains: int = eqx.field(default=16, static=True)
    substrings: int = eqx.field(default=200, static=True)
    sweeps: int = eqx.field(default=16, static=True, kw_only=True)

    def __check_init__(self) -> None:
        whole_number("nonterminals", self.nonterminals, 2, 64)
        whole_number("chains", self.chains, 1, 4096)
        whole_number("substrings", self.substrings, 1, 100_000)

    def encode(self, data: Strings) -> Encoded:
        if len(data.alphabet) > MAX_TERMINALS:
            raise InputError(
                f"{data.name} has {len(data.alphabet):,} symbols, over the limit of "
                f"{MAX_TERMINALS} for inducing a grammar. Use classes, such as parts of speech."
            )
        sizes = data.rows.sizes
        if sizes.max() > MAX_LENGTH or sizes.min() > MAX_READ:
            raise InputError(
                f"{data.name} has strings of {sizes.min():,} to {sizes.max():,} symbols. To induce "
                f"a grammar, the limit is {MAX_READ} for the shortest and {MAX_LENGTH} for any."
            )
        wide = self.substrings * WIDER
        stages = self.substrings, wide, max(wide, FULL)
        return Encoded(*(gather(data, _terminals(data), substrings) for substrings in stages))

    def init(self, encoded: Encoded, key: PRNGKeyArray) -> Search:
        symbols = self.nonterminals + len(encoded.narrow.is_terminal)
        counts = jnp.zeros((self.chains, self.nonterminals + 1, symbols, symbols + 1))
        scores = jnp.full(self.chains, -jnp.inf, counts.dtype)
        return Search(search.Chain(counts, scores), search.Chain(counts[0], scores[0]))

    def sweep(
        self, state: Search, encoded: Encoded, key: PRNGKeyArray, time: Int[Array, ""]
    ) -> Search:
        keys = jax.random.split(key, self.chains + 1)
        chains = jax.lax.map(
            lambda each: search.improve(each[0], encoded.narrow, each[1]), (state.chains, keys[1:])
        )
        order = jnp.argsort(-chains.score)
        ranks = np.arange(self.chains)
        copies = np.where(ranks >= self.chains - self.chains // 8, self.chains - 1 - ranks, ranks)
        is_late = 2 * time >= self.sweeps
        chains = jax.tree.map(lambda x: x[order][jnp.where(is_late, copies, ranks)], chains)

        def choose() -> search.Chain:
            def judge(counts: charts.Rules) -> search.Chain:
                return search.settle(search.normalised(counts), encoded.wide, 4, 1.0)

            def polish(turn: Array, chain: search.Chain) -> search.Chain:
                return search.improve(chain, encoded.wide, jax.random.fold_in(keys[0], turn))

            judged = jax.lax.map(judge, chains.counts[:FINALISTS])
            best = jax.tree.map(lambda x: x[judged.score.argmax()], judged)
            best = jax.lax.fori_loop(0, self.sweeps // 2, polish, best)
            return search.mend(best, encoded.full, jax.random.fold_in(keys[0], self.sweeps), MENDS)

        return Search(chains, jax.lax.cond(time == self.sweeps - 1, choose, lambda: state.chosen))

    def objective(self, state: Search, encoded: Encoded) -> Float[Array, ""]:
        return state.chains.score.max()

    def failure(self, state: Search, data: Strings) -> str | None:
        if not len(missed := self._missed(state, data)):
            return None
        shortest = missed.spell(missed.tuples[missed.rows.sizes.argmin()])
        return (
            f"its best grammar cannot generate {missed.counts.sum():,} of the training strings, "
            f"such as {shortest!r}. Raise nonterminals, substrings or chains"
        )

    def _missed(self, state: Search, data: Strings) -> Strings:
        chances = self.grammar(state, data).probability(data.members)
        return data.members.select(np.flatnonzero(chances == 0))

    def encode_strings(self, data: Strings, rows: Ragged) -> charts.Chart:
        return charts.make_chart(rows, _terminals(data))

    def predict(self, state: Search, query: charts.Chart) -> Float[Array, " string"]:
        rules = search.normalised(state.chosen.counts)
        return charts.log_probabilities(rules, query, charts.inside(rules, query))

    def grammar(self, state: Search, data: Strings) -> Grammar:
        """The grammar that a run found, as a language."""
        rules = plain_rules(state.chosen.counts, data.alphabet)
        numbers = {head: number for number, head in enumerate(rules)}
        numbered = [
            Rule(numbers[head], tuple(numbers.get(each, each) for each in body), chance)  # type: ignore[arg-type]
            for head, own in rules.items()
            for body, chance in own.items()
        ]
        return Grammar(f"The grammar of {data.name}", numbered, len(rules))

    def draw(self, state: Any, data: Strings, size: int, seed: int, longest: int) -> list[String]:
        check_request(size, longest)
        drawn = self.grammar(state, data).draw(size, random.Random(seed))
        return _numbered([each for each in drawn if len(each) <= longest], data)

    def likely(self, state: Any, data: Strings, count: int, longest: int) -> list[String]:
        check_request(count, longest)
        grammar, wanted = self.grammar(state, data), count + 1
        while len(top := grammar.top(wanted, longest)) == wanted:
            chances = [*top.values()]
            if chances[-1] < 0.999 * chances[count - 1]:  # The ties have ended.
                break
            wanted *= 2
        return _numbered([*top], data)

    def scores(self, state: Search, encoded: Encoded, data: Strings) -> dict[str, float]:
        """The grammar's size, and the shares of the strings that it was judged on and generates."""
        rules = plain_rules(state.chosen.counts, data.alphabet)
        missed = self._missed(state, data).counts.sum()
        return {
            "nonterminals": len(rules),
            "rules": sum(map(len, rules.values())),
            "share_read": encoded.full.share_read,
            "share_generated": 1 - missed / data.members.counts.sum(),
            **super().scores(state, encoded, data),
        }

    def tables(self, state: Search, encoded: Encoded, data: Strings) -> dict[str, pd.DataFrame]:
        return {
            "grammar": pd.DataFrame(
                {"rules": written(plain_rules(state.chosen.counts, data.alphabet))}
            )
        }


def _numbered(strings: list[tuple[str, ...]], data: Strings) -> list[String]:
    return [tuple(map(data.alphabet.index, each)) for each in strings]


def _terminals(data: Strings) -> int:
    return -(-len(data.alphabet) // 4) * 4
