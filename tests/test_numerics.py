"""The small pieces that several models share, each against another way to the same numbers."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from nevidence.draws import random_bits
from nevidence.engine.moments import Moments
from nevidence.learners.rising import log_rising
from nevidence.learners.segmentation.unigram import _exceeds
from nevidence.report.files import as_csv, table_csv


def test_random_bits_are_those_of_jax():
    keys = jax.random.split(jax.random.key(3, impl="threefry2x32"), 5)
    expected = jax.vmap(lambda key: jax.random.bits(key, (37,), jnp.uint32))(keys)
    np.testing.assert_array_equal(jax.jit(random_bits, static_argnums=1)(keys, 37), expected)


def test_log_rising_is_a_sum_of_logarithms():
    starts, steps = np.meshgrid([1e-6, 0.3, 99.5, 100, 101, 1e4, 1e9], [0.0, 1, 2, 50, 3000])
    expected = [
        math.fsum(math.log(start + i) for i in range(int(n)))
        for start, n in zip(starts.flat, steps.flat, strict=True)
    ]
    with jax.enable_x64(True):
        found = jax.jit(log_rising)(starts, steps).ravel()
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
    large = starts.ravel() >= 100  # Where a difference of log Γ would lose float32's digits.
    found = jax.jit(log_rising)(starts, steps).ravel()
    np.testing.assert_allclose(found[large], np.array(expected)[large], rtol=1e-6, atol=1e-12)


@given(st.lists(st.lists(st.floats(-5, 5), min_size=1), min_size=1), st.sampled_from([0, 1e6]))
def test_merged_moments_are_those_of_the_whole(chunks, shift):
    parts = [np.array(each) + shift for each in chunks]
    each = (Moments.around(x[0], len(x), sum(x - x[0]), sum((x - x[0]) ** 2)) for x in parts)
    whole = np.concatenate(parts)
    expected = len(whole), whole.mean(), len(whole) * whole.var()
    np.testing.assert_allclose(functools.reduce(Moments.merge, each), expected, atol=1e-6)


def test_the_quick_comparison_of_odds_is_exact():
    random = np.random.default_rng(0)
    above, below = np.exp(random.uniform(-30, 30, (2, 100_000))).astype(np.float32)
    gaps = random.choice([-1, 1], len(above)) * random.uniform(1e-4, 0.2, len(above))
    found = jax.jit(jax.vmap(_exceeds))(above, below, np.log(above / below.astype(float)) - gaps)
    np.testing.assert_array_equal(found, gaps > 0)


def test_a_table_is_written_as_its_rows_would_be():
    table = pd.DataFrame(
        {
            "=text": ["=1+1", 'a,"b"', None, "=1+1"],
            "mixed": [1, 1.0, True, None],
            "float": np.array([0.1, np.nan, -np.inf, 0.1], np.float32),
            "whole": [-1, 2, 2, 3],
            "flag": [True, False, True, True],
        }
    )
    assert table_csv(table) == as_csv(table.columns, table.itertuples(index=False))
    assert table_csv(table).splitlines()[2] == '"a,""b""",1.0,,2,False'
