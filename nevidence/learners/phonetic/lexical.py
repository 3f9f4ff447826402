"""Phonetic categories learned together with a lexicon."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from nevidence.errors import InputError
from nevidence.learners.phonetic.base import (
    PhoneticLearner,
    commonest,
    pairwise,
    ranks,
    standardised,
)
from nevidence.learners.phonetic.gaussians import pooled
from nevidence.learners.phonetic.partition import Blocks, Partition, log_restaurant, resample
from nevidence.learners.phonetic.tokens import Corpus, LexicalState, reassign
from nevidence.parameters import Scalar, float_type, parameter
from nevidence.tasks.sounds import Sounds

MAX_LENGTH = 1000


class LexicalDistributional(PhoneticLearner):
    """Sounds belong to categories by way of the words that they are heard in.

    Tokens draw lexical items from a Dirichlet process. A new item has a geometric length, and
    draws a category for each slot from a second Dirichlet process. Each slot emits a sound:

        P(a token is item k | the rest) ~ n_k p(its sounds | the categories of k),
        P(a slot is category c | the rest) ~ m_c p(all the slot's sounds | the others in c),

    where n_k counts tokens and m_c slots. Feldman, Griffiths & Morgan (2009).

    Attributes:
        lexical_concentration: The readiness to make a new item.
        stop: The probability that a new item ends after each slot.
    """

    lexical_concentration: Scalar = parameter(1.0, low=1e-20, high=1e20)
    stop: Scalar = parameter(0.5, low=1e-6, high=0.999)

    def encode(self, data: Sounds) -> Corpus:
        lengths = np.diff(data.starts)
        if lengths.max() > MAX_LENGTH:
            raise InputError(
                f"{data.name}: the token {data.tokens[lengths.argmax()]!r} has {lengths.max():,} "
                f"sounds, over the limit of {MAX_LENGTH:,}."
            )
        order = np.argsort(lengths, kind="stable")
        indices = (
            data.starts,
            np.repeat(np.arange(len(lengths)), lengths),
            np.argsort(order),
            np.append(0, lengths[order].cumsum()),
            np.searchsorted(lengths[order], np.arange(lengths.max() + 1)),
        )
        values = standardised(data, data.values).astype(float_type())
        return Corpus(values, *(each.astype(np.uint32) for each in indices))  # type: ignore[arg-type]

    def init(self, encoded: Corpus, key: PRNGKeyArray) -> LexicalState:
        """Every token is an item of its own, until the first sweep reaches it."""
        labels, homes = self.first_labels(encoded.values, key), jnp.asarray(encoded.homes)
        categories = self.categories(encoded.values, labels)
        by_slot = jnp.zeros_like(labels).at[_slots(homes, encoded)].set(labels)
        partition = Partition(by_slot, categories.count, jnp.array(False))
        return LexicalState(partition, categories, homes, jnp.ones(len(homes)), encoded.firsts)

    def sweep(
        self, state: LexicalState, encoded: Corpus, key: PRNGKeyArray, time: Int[Array, ""]
    ) -> LexicalState:
        (size, width), keys = encoded.values.shape, jax.random.split(key)
        prior, uniforms = (
            self.prior(width, size),
            jax.random.uniform(keys[0], (size + 2 * len(state.items),)),
        )
        log_length = self._log_length(jnp.arange(len(encoded.firsts)))
        log_novelty = jnp.log(self.lexical_concentration) + log_length
        draws = uniforms[size:].reshape(-1, 2), uniforms[:size]
        state = reassign(state, encoded, prior, self.concentration, log_novelty, *draws)
        slots = _slots(state.items, encoded)
        moments = pooled(encoded.values, slots, size)
        used = jnp.flatnonzero(moments.count, size=size).astype(jnp.uint32)
        todo = jnp.where(state.partition.exhausted, 0, jnp.count_nonzero(moments.count))
        blocks = Blocks(moments, used, todo.astype(jnp.uint32))
        partition = resample(
            state.partition, state.categories, blocks, prior, self.concentration, keys[1]
        )
        categories = self.categories(encoded.values, partition.labels[slots])
        return state._replace(partition=partition, categories=categories)

    def objective(self, state: LexicalState, encoded: Corpus) -> Float[Array, ""]:
        lengths = jnp.where(state.sizes > 0, self._log_length(jnp.diff(encoded.slots)), 0)
        lexicon = log_restaurant(state.sizes, self.lexical_concentration, len(state.items))
        sounds = self.log_sounds(state, encoded.values, self.assignments(state, encoded))
        return lexicon + lengths.sum() + sounds

    def assignments(self, state: LexicalState, encoded: Corpus) -> UInt32[Array, " sound"]:
        return state.partition.labels[_slots(state.items, encoded)]

    def scores(self, state: LexicalState, encoded: Corpus, data: Sounds) -> dict[str, float]:
        """Words are scored by form: items with the same categories count as one."""
        forms = pd.Series(self._forms(state, encoded)).factorize()[0]
        lexicon = {"items": np.count_nonzero(state.sizes), "forms": forms.max() + 1}
        return super().scores(state, encoded, data) | lexicon | pairwise(forms, data.words, "word_")

    def tables(self, state: LexicalState, encoded: Corpus, data: Sounds) -> dict[str, pd.DataFrame]:
        tables, items = super().tables(state, encoded, data), ranks(state.sizes)[state.items]
        tables["sounds"].insert(1, "item", items[encoded.owners])
        groups = pd.Series(self._forms(state, encoded)).groupby(items)
        lexicon = pd.DataFrame({"form": groups.first(), "tokens": groups.size()})
        if data.words.any():
            lexicon = lexicon.join(commonest(items, data.words))
        return tables | {"lexicon": lexicon.rename_axis("item").reset_index()}

    def _log_length(self, lengths: Array) -> Array:
        return jnp.log(self.stop) + (lengths - 1.0) * jnp.log1p(-self.stop)

    def _forms(self, state: LexicalState, encoded: Corpus) -> np.ndarray:
        """Each token's categories as text."""
        names = ranks(state.categories.count).astype(str)
        forms = np.empty(len(state.sizes), object)
        for item in np.flatnonzero(state.sizes):
            own = state.partition.labels[encoded.slots[item] : encoded.slots[item + 1]]
            forms[item] = " ".join(names[own])
        return forms[state.items]


def _slots(items: UInt32[Array, " token"], corpus: Corpus) -> UInt32[Array, " sound"]:
    """The slot that emits each sound. It works on NumPy arrays too."""
    xp = np if isinstance(items, np.ndarray) else jnp
    shifts = xp.asarray(corpus.slots)[items] - corpus.starts[:-1]
    return shifts[corpus.owners] + xp.arange(len(corpus.owners), dtype=np.uint32)
