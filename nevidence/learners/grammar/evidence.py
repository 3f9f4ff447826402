"""What a grammar is judged by: the likelihood of the strings, and a prior for short grammars."""

from collections import Counter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import xlogy
from jaxtyping import Array, Bool, Float

from nevidence.learners.grammar import chart as charts
from nevidence.learners.grammar.chart import Chart, Rules
from nevidence.loops import bucket, pad
from nevidence.parameters import float_type
from nevidence.tasks.events import Ragged
from nevidence.tasks.strings import Strings

DEPTH = 32  # Of the derivations that count towards a grammar's whole mass.
MAX_READ = 128  # No longer string is read whole.
LOG_NOISE = -25.0  # The share of random strings, which keeps a missed string's cost finite.


class Evidence(NamedTuple):
    """The shortest strings whole, and of the others only how long they are, or that they are long.

    Which strings are read depends on length and chance alone, so this is the likelihood of
    coarser data, and unlike a cut at some length it does not count against recursion.

    Attributes:
        chart: Its strings are those read whole, and a string of wildcards for each length.
        counts: How often each occurs.
        log_noise: The log probability of each as a random string.
        is_length: 1 for the strings of wildcards.
        longer: How many strings are longer than any of those.
        is_terminal: 1 for the symbols that are the data's, and 0 for others and for padding.
    """

    chart: Chart
    counts: Float[Array, " string"]
    log_noise: Float[Array, " string"]
    is_length: Float[Array, " string"]
    longer: Float[Array, ""]
    is_terminal: Float[Array, " terminal"]

    @property
    def share_read(self) -> float:
        return float(np.sum(self.counts * (1 - self.is_length)) / (self.counts.sum() + self.longer))


def gather(data: Strings, terminals: int, substrings: int) -> Evidence:
    """Read strings from the shortest on, until they hold so many distinct substrings."""
    types: Counter[tuple[int, ...]] = Counter()
    for string, count in zip(data.tuples, data.counts.tolist(), strict=True):
        types[string] += count
    # Each token arrives at a random time. Those of the last length are read up to some time.
    random = np.random.default_rng(0)
    arrivals = {string: random.beta(1, count) for string, count in types.items()}
    seen: set[tuple[int, ...]] = set()
    read: dict[tuple[int, ...], int] = {}
    for string in sorted(types, key=lambda each: (len(each), arrivals[each])):
        cost = len(seen) * max(1, len(string) / 8)
        if cost >= substrings or len(string) > MAX_READ:
            for each in read:
                if len(each) == len(string):
                    chance = (arrivals[string] - arrivals[each]) / (1 - arrivals[each])
                    read[each] = 1 + random.binomial(types[each] - 1, chance)
            break
        read[string] = types[string]
        seen |= {string[i:j] for j in range(len(string) + 1) for i in range(j - 1)}
    longest, unread = max(map(len, read)), np.bincount(data.rows.sizes, data.counts)
    np.subtract.at(unread, [*map(len, read)], [*read.values()])
    lengths = np.arange(1, longest + 1)
    strings = Ragged.from_lists([*read, *((terminals,) * length for length in lengths)])
    chart, room = charts.make_chart(strings, terminals), bucket(len(strings.sizes), 256)
    is_length = np.arange(len(strings.sizes)) >= len(read)
    log_noise = LOG_NOISE - strings.sizes * np.log(np.where(is_length, 2, 2 * len(data.alphabet)))
    columns = [*read.values(), *unread[lengths]], log_noise, is_length
    return Evidence(  # type: ignore[call-arg]
        chart._replace(wholes=pad(chart.wholes, room)),
        *(pad(each, room, dtype=float_type()) for each in columns),
        np.asarray(unread[longest + 1 :].sum(), float_type()),  # type: ignore[misc]
        (np.arange(terminals) < len(data.alphabet)).astype(float_type()),
    )


def expect(rules: Rules, evidence: Evidence) -> tuple[Float[Array, ""], Rules]:
    """The log likelihood, and how often each rule is expected to have been used."""
    found = charts.inside(rules, evidence.chart)
    own = charts.log_probabilities(rules, evidence.chart, found)
    each = jnp.logaddexp(own, evidence.log_noise)
    mass, slope = jax.value_and_grad(_mass)(rules)
    short = jnp.exp(own) * evidence.is_length
    rest = jnp.maximum(mass - short.sum(), 0) + 1e-5
    weights = evidence.counts * jnp.exp(own - each) - evidence.longer / rest * short
    gradient = (
        charts.outside(rules, evidence.chart, found, weights) + evidence.longer / rest * slope
    )
    likelihood = jnp.sum(evidence.counts * each) + evidence.longer * jnp.log(rest)
    return likelihood, jnp.maximum(rules * gradient, 0)


def misses(rules: Rules, evidence: Evidence) -> Bool[Array, ""]:
    """Whether the grammar cannot generate one of the strings that are read whole."""
    own = charts.log_probabilities(rules, evidence.chart, charts.inside(rules, evidence.chart))
    return jnp.any((own == -jnp.inf) & (evidence.counts * (1 - evidence.is_length) > 0))


def _mass(rules: Rules) -> Float[Array, ""]:
    """The probability that a derivation ends."""
    parents = len(rules) - 1

    left, right = (np.eye(parents + 1)[np.minimum(np.arange(n), parents)] for n in rules.shape[1:])
    merged = jnp.einsum("kij,ia,jb->kab", rules[:-1], left, right, precision="highest")

    def deeper(ends: Array, _: None) -> tuple[Array, None]:
        ends = jnp.append(ends, 1)
        return jnp.sum(merged * jnp.outer(ends, ends)[None], (1, 2)), None

    ends = jax.lax.scan(deeper, jnp.zeros(parents), length=DEPTH)[0]
    return jnp.sum(rules[-1, :parents, -1] * ends)


def log_prior(counts: Rules, evidence: Evidence) -> Float[Array, ""]:
    """Minus the length of the grammar's description, in nats.

    A rule takes a bit to announce, a bit for its kind, and a choice among the symbols in use for
    each child. Its probability takes half the log of its parent's count, as in Schwarz (1978).
    """
    is_rule = counts > 0
    rules, uses = is_rule.sum((1, 2)), counts.sum((1, 2))
    symbols = jnp.sum(rules[:-1] > 0) + evidence.is_terminal.sum()
    children = 2 * rules.sum() - is_rule[..., -1].sum()
    shapes = (2 * rules.sum() + jnp.sum(rules > 0)) * np.log(2) + children * jnp.log(symbols)
    return -shapes - jnp.sum(jnp.maximum(rules - 1, 0) * jnp.log1p(uses)) / 2


def log_counted(counts: Rules) -> Float[Array, ""]:
    """The log probability of derivations with these counts, at their best probabilities."""
    uses = counts.sum((1, 2))
    return xlogy(counts, counts).sum() - xlogy(uses, uses).sum()
