"""A model, its free parameters and a table of responses, lined up as padded arrays."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, TypeVar

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from nevidence.analysis.fitting.model import ProportionModel, ResponseModel, Rows, proportions
from nevidence.analysis.fitting.space import FreeSpec, Space, matches, specs
from nevidence.engine import devices
from nevidence.errors import InputError, flag, listing
from nevidence.parameters import parameters
from nevidence.progress_bar import progress
from nevidence.tasks.responses import read_responses

P = ParamSpec("P")
R = TypeVar("R")
Missing = Literal["error", "skip"]

MAX_PADDED_ROWS = 50_000_000
MODELS_KEPT = 8  # Those last fitted keep their compiled code.


def in_float64(function: Callable[P, R]) -> Callable[P, R]:
    """Sums of thousands of log likelihoods need the digits. The setting ends with the call."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return call


class Study:
    """Arrays have the leading axes (set, unit, row). The units of a set share their parameters.

    Attributes:
        table: The responses, less any that were skipped.
        by: The column that names the units, if there is one. `key` heads it in results.
        names: The name of each set.
        rows: What the model read.
        weights: 1 for a real row, and 0 for padding.
        places: The (set, unit, row) of each row of the table.
        notes: What was skipped.
    """

    def __init__(
        self,
        model: ResponseModel,
        responses: Any,
        free: FreeSpec,
        by: str | None = None,
        pooled: bool = False,
        missing: Missing = "error",
    ) -> None:
        if not isinstance(model, ResponseModel):
            raise InputError(f"{model!r} is not a response model, such as nevidence.Judgements.")
        if missing not in ("error", "skip"):
            raise InputError(f"missing must be 'error' or 'skip', not {missing!r}.")
        flag("pooled", pooled)
        table, self.notes = read_responses(responses, model.columns), []
        if (gaps := table.is_missing(model.response_columns)).any():
            lines = [place.rpartition(", ")[2] for place in table.places[gaps]]
            where = f"{table.name}: {gaps.sum():,} responses are missing, at {listing(lines)}"
            if missing == "error" or gaps.all():
                raise InputError(f"{where}. Set missing to skip to fit the other rows.")
            table = table.select(~gaps)
            self.notes.append(f"{where}. Those rows were skipped.")
        known = [*parameters(model)]
        names = [each.name for name in specs(free) for each in matches(known, name)]
        model = jax.tree.map(_widened, model).specialise(table, names)
        self.table, self.space = table, Space(model, free)
        self.by = by or ("participant" if "participant" in table else None)
        units = table.codes(self.by) if self.by else np.zeros(len(table), int)
        self.units = [*dict.fromkeys(table.text(self.by))] if self.by else ["all"]
        self.pooled, sizes = pooled or not self.by, np.bincount(units)
        if len(sizes) * sizes.max() > MAX_PADDED_ROWS:
            raise InputError(
                f"{len(sizes):,} of {self.by} × the longest one's {sizes.max():,} rows "
                f"are over the limit of {MAX_PADDED_ROWS:,}."
            )
        order, firsts, steps = (
            np.argsort(units, kind="stable"),
            np.cumsum(sizes) - sizes,
            np.arange(sizes.max()),
        )
        index = order[firsts[:, None] + np.minimum(steps, sizes[:, None] - 1)]
        shape = (1, *index.shape) if self.pooled else (len(index), 1, len(steps))
        self.key = (self.by or "participant").lower()
        self.names = ["all"] if self.pooled else self.units
        self.index = index.reshape(shape)
        self.weights = (steps < sizes[:, None]).reshape(shape).astype(float)
        self.rows: Rows = {
            name: np.asarray(each)[self.index] for name, each in model.read(table).items()
        }
        real = np.nonzero(self.weights)
        self.places = tuple(axis[np.argsort(self.index[real])] for axis in real)

    @functools.cached_property
    def digest(self) -> str:
        """Equal for fits to the same responses."""
        columns = [each for each in self.space.model.response_columns if each in self.table]
        return hashlib.sha256(self.table.cells[columns].to_csv().encode()).hexdigest()

    @functools.cached_property
    def lanes(self) -> int:
        """How many sets of parameters one compiled call takes."""
        cells = self.weights[0].size + self.space.model.cells() // 50
        room, most = (1 << 17, 128) if devices.on_cpu() else (1 << 23, 8192)
        return 1 << int(np.log2(np.clip(room // cells, 1, most)))

    def evaluate(self, method: str, values: np.ndarray, sets: np.ndarray) -> Any:
        """A method for each row of `values`, on the set that `sets` gives it."""
        return in_chunks(_batched(self.space, method), self.lanes, self.rows, sets, values)

    def observed(self) -> Float[np.ndarray, "set unit row"]:
        return np.asarray(_observed(self.space)(self.rows), float)

    def simulate(
        self, values: np.ndarray, sets: np.ndarray, random: np.random.Generator, scale: int = 1
    ) -> Rows:
        """Data sets from the model, with `scale` times the trials in each row."""
        rows = self.rows | ({} if scale == 1 else {"trials": scale * self.rows["trials"]})
        if type(self.space.model).simulate is ProportionModel.simulate:
            # NumPy draws these in far less time than JAX takes to compile its sampler.
            own = {name: each[sets] for name, each in rows.items()}
            chances = self.evaluate("predict", values, sets)
            yes = random.binomial(own["trials"].astype(int), np.nan_to_num(chances).clip(0, 1))
            return own | proportions(yes + 0 * chances, own["trials"])
        keys = random.integers(2**32, size=(len(sets), 2), dtype=np.uint32)
        return in_chunks(_batched(self.space, "simulate"), self.lanes, rows, sets, values, keys)

    def frame(self, **columns: Float[np.ndarray, "set unit row"]) -> pd.DataFrame:
        """The table, with further columns."""
        return self.table.cells.assign(**{k: v[self.places] for k, v in columns.items()})


@functools.lru_cache(3 * MODELS_KEPT)
def _batched(space: Space, method: str) -> Callable[..., Any]:
    def one(rows: Rows, values: Array, *seed: Array) -> Any:
        units = len(next(iter(rows.values())))
        keys = (jax.random.wrap_key_data(each, impl="threefry2x32") for each in seed)
        return space.each_unit(method, values, rows, *(jax.random.split(k, units) for k in keys))

    return jax.jit(jax.vmap(one))


@functools.lru_cache(MODELS_KEPT)
def _observed(space: Space) -> Callable[..., Any]:
    return jax.jit(jax.vmap(jax.vmap(lambda rows: space.model.observed(rows))))


def in_chunks(
    function: Callable[..., Any],
    lanes: int,
    shared: Any,
    sets: np.ndarray,
    *each: Any,
    name: str = "",
) -> Any:
    """Call a vmapped function on `shared[sets]` and `each`, in equal chunks over all cores."""

    def call(first: int) -> Any:
        some = np.minimum(np.arange(first, first + lanes), len(sets) - 1)
        own = jax.tree.map(lambda array: array[sets[some]], shared)
        found = function(own, *(array[some] for array in each))
        return jax.tree.map(lambda array: np.asarray(array)[: len(sets) - first], found)

    firsts = range(0, len(sets), lanes)
    results = devices.in_parallel(call, firsts, None if len(firsts) > 1 else 1)
    parts = progress(results, len(firsts), name) if name else results
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def _widened(leaf: Any) -> Any:
    """A float32 0.1 becomes the float64 0.1, not 0.10000000149."""
    if hasattr(leaf, "dtype") and leaf.dtype == np.float32:
        return jax.device_put(np.asarray(leaf).astype(str).astype(float))
    return leaf
