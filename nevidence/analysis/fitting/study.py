"""A model, its free parameters and a table of responses, lined up as padded arrays."""

import functools
import hashlib
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from nevidence.analysis.fitting.free import FreeSpec, free_parameters, specs
from nevidence.analysis.fitting.model import (
    CurveModel,
    ProportionModel,
    ResponseModel,
    Rows,
    proportions,
)
from nevidence.analysis.fitting.space import Space
from nevidence.engine import devices
from nevidence.errors import InputError, flag, listing
from nevidence.parameters import parameters
from nevidence.progress_bar import progress
from nevidence.tasks.responses import Responses, read_responses

P = ParamSpec("P")
R = TypeVar("R")
Missing = Literal["error", "skip"]

MAX_PADDED_ROWS = 50_000_000
PARTICIPANT = re.compile(
    r"(participant|subject|subj|sub|ppt|person|worker)[ _.]?(id|nr|no|number)?|pid"
)
ABOUT = "participant", "item", "stimulus", "condition", "task", "examples", "object", "shown"
MODELS_KEPT = 8  # Those last fitted keep their compiled code.


def in_float64(function: Callable[P, R]) -> Callable[P, R]:
    """Sums of thousands of log likelihoods need the digits. The setting ends with the call."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return call


class Digest(NamedTuple):
    """Checksums of a table's `responses`, and of the columns that say what they are `about`."""

    responses: dict[str, str]
    about: dict[str, str]

    def differences(self, other: "Digest") -> list[str]:
        ours, theirs = self.responses | self.about, other.responses | other.about
        names = {*self.responses, *other.responses} | (self.about.keys() & other.about.keys())
        return sorted(name for name in names if ours.get(name) != theirs.get(name))


class Study:
    """Arrays have the leading axes (set, unit, row). The units of a set share their parameters.

    A unit is what a model sees at once, from a fresh start: one participant, within one group.

    Attributes:
        table: The responses, less any that were skipped.
        by: The column that names the groups, if there is one. `key` heads it in results.
        groups: Its values.
        owners: The group of each unit.
        names: The name of each set: the groups, unless they are pooled.
        rows: What the model read.
        weights: 1 for a response to fit, and 0 for padding and for rows that only teach.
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
        has_likelihood: bool = True,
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
            kept = "Those trials only teach" if model.reads_missing else "Those rows were skipped"
            self.notes.append(f"{where}. {kept}.")
        self.table = table.select(~gaps)
        if not model.reads_missing:
            table, gaps = self.table, gaps[~gaps]
        self.by = by or ("participant" if "participant" in table else None)
        self.key, self.pooled = (self.by or "participant").lower(), pooled or not self.by
        self.groups = [*dict.fromkeys(self.table.text(self.by))] if self.by else ["all"]
        self.names, groups = ["all"] if self.pooled else self.groups, np.zeros(len(table), int)
        if self.by:
            table.codes(self.by)  # It refuses an empty cell.
            groups = pd.Index(self.groups, object).get_indexer(table.text(self.by))
        if "participant" not in table and (column := _participants(table, self.by, model)):
            table = table.assign(participant=table.text(column))
        if has_likelihood:
            model, free = model.completed(specs(free))
        elif "sd" in specs(free) and isinstance(model, CurveModel):
            raise InputError("free: least squares has no sd. Its summary gives the rmsd.")
        model = jax.tree.map(_widened, model)
        known = {each.leaf: each.name for each in parameters(model)}
        named = {known[leaf]: f for f in free_parameters(model, free, {}) for leaf in f.leaves}
        self.space = Space(model := model.specialise(table, named), free)
        people = self._people(table, groups) if model.remembers else groups
        index, counts = self._lay_out(groups, people)
        self.weights = (counts & ~gaps[index]).astype(float)
        self.rows: Rows = {name: np.asarray(x)[index] for name, x in model.read(table).items()}
        self.index = (np.cumsum(~gaps) - 1)[index]
        real = np.nonzero(self.weights)
        self.places = tuple(axis[np.argsort(self.index[real])] for axis in real)

    def _people(self, table: Responses, groups: np.ndarray) -> Int[np.ndarray, " row"]:
        """Who gave each row. One name in two groups may be one person, or two."""
        people = table.codes("participant") if "participant" in table else groups
        blocks = table.codes("block") if "block" in table else people
        if "trial" in table and self.space.model.reads_missing:
            numbers = pd.to_numeric(pd.Series(table.text("trial")), errors="coerce")
            runs = numbers.groupby([people, blocks])
            goes_back = (runs.diff() < 0) & (runs.transform("nunique") == runs.transform("size"))
            why = "follows a later one. Sort the rows, or drop that column if it is not their order"
            table.refuse(goes_back.to_numpy(), "trial", why)
        rows = pd.DataFrame({"group": groups, "place": np.arange(len(groups))})
        rows["moves"] = rows.groupby(people)["group"].diff().fillna(0) != 0
        own = rows.groupby(people)
        is_apart = own["place"].max() - own["place"].min() >= own.size()
        is_split = is_apart & (own["moves"].sum() < own["group"].nunique())
        carries = rows.groupby([people, blocks])["group"].transform("nunique").to_numpy() > 1
        why = (
            f"occurs apart under several values of {self.by}, so it is unclear whether learning "
            "goes on. Give different people different names, or put each one's rows together"
        )
        table.refuse(is_split.to_numpy()[people] & carries, "participant", why)
        return people

    def _lay_out(self, groups: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row of the table at each place, and whether it is one of that unit's group."""
        pairs = np.unique((groups * len(people) + people)[groups >= 0])
        self.owners, person = np.divmod(pairs, len(people))
        sets = 0 * self.owners if self.pooled else self.owners
        sizes, units = np.bincount(people), np.bincount(sets)
        if (total := len(units) * units.max() * sizes.max()) > MAX_PADDED_ROWS:
            raise InputError(
                f"{total // sizes.max():,} participants × the longest one's {sizes.max():,} rows "
                f"are over the limit of {MAX_PADDED_ROWS:,}."
            )
        (unit, is_unit), (row, is_row) = _padded(units), _padded(sizes)
        index = np.argsort(people, kind="stable")[row][person[unit]]
        is_own = groups[index] == self.owners[unit][..., None]
        return index, is_unit[..., None] & is_row[person[unit]] & is_own

    @functools.cached_property
    def digest(self) -> Digest:
        def checksum(values: Any) -> str:
            return hashlib.sha256("\0".join(map(str, values)).encode()).hexdigest()

        responses, about = (
            {name: checksum(self.table.text(name)) for name in names if name in self.table}
            for names in (self.space.model.response_columns, ABOUT)
        )
        if "trials" in self.rows:
            about["trials"] = checksum(self.rows["trials"][self.places].astype(float).tolist())
        return Digest(responses, about)

    @functools.cached_property
    def lanes(self) -> int:
        """How many sets of parameters one compiled call takes."""
        cells = self.weights[0].size + self.space.model.cells() // 50
        room, most = (1 << 17, 32) if devices.on_cpu() else (1 << 23, 8192)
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


def _participants(table: Responses, by: str | None, model: ResponseModel) -> str | None:
    """Without a column of that name, the one that tells people apart."""
    likely = [name for name in table.cells if PARTICIPANT.fullmatch(name)]
    if not likely or (by and by.lower() in likely):
        return by
    people = pd.factorize(table.text(likely[0]))[0]
    differ = any((pd.factorize(table.text(name))[0] != people).any() for name in likely[1:])
    is_wordy = likely[0] == "subject" and all(map(str.isalpha, set(table.text("subject"))))
    may_be_grammar = is_wordy and (np.diff(people) < 0).any()
    if model.remembers and (differ or may_be_grammar):
        raise InputError(
            f"{table.name}: it is unclear whether {listing(likely)} tells people apart. "
            "Give the name participant to the column that does, or add one."
        )
    return likely[0]


def _padded(sizes: Int[np.ndarray, " run"]) -> tuple[np.ndarray, np.ndarray]:
    """The places of runs that lie end to end, each filled up with its last, and which are real."""
    steps, firsts = np.arange(sizes.max()), np.cumsum(sizes) - sizes
    return firsts[:, None] + np.minimum(steps, sizes[:, None] - 1), steps < sizes[:, None]


def _widened(leaf: Any) -> Any:
    """A float32 0.1 becomes the float64 0.1, not 0.10000000149."""
    if hasattr(leaf, "dtype") and leaf.dtype == np.float32:
        return jax.device_put(np.asarray(leaf).astype(str).astype(float))
    return leaf
