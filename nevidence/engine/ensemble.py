"""Run an online learner over seeds, in chunks that keep memory flat and fill every device."""

import functools
import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float, UInt32

from nevidence.engine import devices
from nevidence.engine.estimate import GROUPS, Estimate, Schedule
from nevidence.engine.formulations import Formulation, Part
from nevidence.engine.moments import Moments
from nevidence.engine.ordering import Timeline, seed_keys, timeline
from nevidence.errors import InputError
from nevidence.progress_bar import progress
from nevidence.representations.encoding import Encoding

MAX_EVENTS = 20_000_000
MAX_RESULT_VALUES = 250_000_000


Summary: TypeAlias = Float[Any, "row query setting"]
"""One chunk of seeds, in one array so that it leaves the device in one transfer. The rows are the
first seed's values at each point; the sums and the summed squares of the differences from those,
which keep their digits; each group's sum at the last point; and, if asked for, each seed's end."""


def run_ensemble(
    encoding: Encoding, parts: Iterable[Part], shape: tuple[int, int, int], schedule: Schedule
) -> Estimate:
    """Run all seeds of every part, for an estimate of the shape (setting, measure, item)."""
    stops = _stops(encoding, schedule)
    settings, queries = shape[0], shape[1] * shape[2]
    check_size(settings * queries * (GROUPS + 2 * len(stops) + schedule.per_seed * schedule.seeds))
    line = timeline(encoding, schedule.order, schedule.epochs, devices.on_cpu())
    parts, mesh = list(parts), tuple(devices.devices())
    size = _chunk_size(parts, line, len(stops) * queries, schedule.seeds)
    firsts = range(0, schedule.seeds, size * len(mesh))

    def run(task: tuple[Part, int]) -> tuple[Part, list[tuple[int, int, Summary]]]:
        part, first = task
        starts = [min(first + size * i, schedule.seeds) for i in range(len(mesh))]
        spans = [(schedule.seed, start, min(size, schedule.seeds - start)) for start in starts]
        compiled = _compiled(mesh, size, schedule.per_seed)
        inputs = devices.resident((np.array(spans, np.uint32), part.formulation, line, stops))
        found = zip(spans, np.asarray(compiled(*inputs)), strict=True)
        return part, [(start, count, summary) for (_, start, count), summary in found if count]

    totals = _Totals(settings, len(stops), queries, min(size, GROUPS), schedule)
    tasks = ((part, first) for part in parts for first in firsts)
    count = len(parts) * len(firsts)
    results = devices.in_parallel(run, tasks, None if count > 1 else 1)
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        for part, chunks in progress(results, count, "Simulating"):
            for chunk in chunks:
                totals.add(part.settings, *chunk)
        return totals.estimate(shape, stops)


def check_size(values: int) -> None:
    if values > MAX_RESULT_VALUES:
        raise InputError(
            f"The result would hold {values:,} values, over the limit of {MAX_RESULT_VALUES:,}. "
            "Ask for fewer settings or curve points, or fewer seeds with per_seed."
        )


def _stops(encoding: Encoding, schedule: Schedule) -> Any:
    """The numbers of events after which the learner is tested."""
    total = encoding.num_events * schedule.epochs
    if total > MAX_EVENTS:
        raise InputError(
            f"One run would have {total:,} events (counts × events a trial × epochs), "
            f"over the limit of {MAX_EVENTS:,}."
        )
    points = min(schedule.curve, total)
    return (np.arange(points + 1) * total // points if points else np.array([total])).astype("u4")


def _chunk_size(parts: list[Part], line: Timeline, answers: int, seeds: int) -> int:
    """Seeds in one call on one device: as many as fit, but few enough to occupy every worker."""
    settings = parts[0].settings.stop - parts[0].settings.start
    each = parts[0].bytes_per_seed + 32 * line.capacity + 12 * answers * settings
    lanes = math.ceil(devices.workers() / len(parts)) * len(devices.devices())
    fits = 1 << max(0, (devices.chunk_bytes() // each).bit_length() - 1)
    return min(fits, 1 << (math.ceil(seeds / lanes) - 1).bit_length())


@functools.cache
def _compiled(mesh: tuple[Any, ...], size: int, per_seed: bool) -> Any:
    """The function that summarises one span of seeds on each device."""

    def summarise(
        spans: UInt32[Array, "1 3"], formulation: Formulation, line: Timeline, stops: Array
    ) -> Summary:
        seed, first, count = spans[0]
        seeds = first + jnp.arange(size, dtype=jnp.uint32)
        keys = seed_keys(seed, seeds)
        values = formulation.run(line.draw(keys), keys, stops, count)
        offsets = jnp.where((seeds < first + count)[:, None, None, None], values - values[:1], 0)
        groups = offsets.reshape(-1, min(size, GROUPS), *offsets.shape[1:]).sum(0)
        rows = [values[0], groups.sum(0), (offsets**2).sum(0), groups[:, -1]]
        return jnp.concatenate(rows + [values[:, -1]] * per_seed)[None]

    if len(mesh) == 1:
        return jax.jit(summarise)
    split, whole = PartitionSpec("seed"), PartitionSpec()
    return jax.jit(
        jax.shard_map(
            summarise,
            mesh=Mesh(np.array(mesh), "seed"),
            in_specs=(split, whole, whole, whole),
            out_specs=split,
            check_vma=False,
        )
    )


class _Totals:
    """Running moments. The chunks of one part arrive in the order of their seeds."""

    def __init__(
        self, settings: int, points: int, queries: int, groups: int, schedule: Schedule
    ) -> None:
        self.schedule, self.cuts = schedule, np.cumsum([points, points, points, groups])
        self.mean, self.squares = np.zeros((2, points, queries, settings))
        self.group_sums = np.zeros((GROUPS, queries, settings))
        self.finals = np.zeros((schedule.seeds * schedule.per_seed, queries, settings))

    def add(self, settings: slice, first: int, count: int, summary: Summary) -> None:
        mean, squares = self.mean[..., settings], self.squares[..., settings]
        real = summary[:, : mean.shape[1], : mean.shape[2]].astype(float)
        origin, sums, own_squares, groups, finals = np.split(real, self.cuts)
        added = Moments.around(origin, count, sums, own_squares)
        _, mean[:], squares[:] = Moments(first, mean, squares).merge(added)
        sizes = _group_sizes(count)[: len(groups)]
        group = first % GROUPS
        self.group_sums[group : group + len(groups), :, settings] += groups + sizes * origin[-1]
        if self.schedule.per_seed:
            self.finals[first : first + count, :, settings] = finals[:count]

    def estimate(self, shape: tuple[int, int, int], stops: np.ndarray) -> Estimate:
        def unpack(values: np.ndarray) -> Float[np.ndarray, "any setting measure item"]:
            return values.swapaxes(1, 2).reshape(len(values), *shape)

        seeds = self.schedule.seeds
        se = np.sqrt(np.maximum(self.squares, 0) / (seeds * (seeds - 1.0)))
        sums, sizes = self.group_sums[:seeds], _group_sizes(seeds)[:seeds]
        leave_out = (sums.sum(0) - sums) / (seeds - sizes)
        mean, se = unpack(self.mean), unpack(se)
        estimate = Estimate(mean[-1], se[-1], unpack(leave_out))
        if self.schedule.curve:
            estimate.stops = stops.astype(int)
            estimate.curve, estimate.curve_se = (
                each[:, :, 0].swapaxes(0, 1) for each in (mean, se)
            )
        if self.schedule.per_seed:
            estimate.per_seed = unpack(self.finals)[:, :, 0].swapaxes(0, 1)
        return estimate


def _group_sizes(seeds: int) -> Float[np.ndarray, "group 1 1"]:
    return ((seeds - np.arange(GROUPS) + GROUPS - 1) // GROUPS)[:, None, None]
