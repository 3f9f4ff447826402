"""Run jobs, whatever their kind: one alone, or a group from a sweep."""

import contextlib
import importlib
import sys
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from jax.errors import JaxRuntimeError
from omegaconf import DictConfig, OmegaConf

from nevidence.cli import runtime
from nevidence.cli.config import Config, Job, find_user_modules, resolve
from nevidence.cli.settings import kind
from nevidence.cli.sweep_folder import SweepJob, end_of_sweep
from nevidence.engine import crowding
from nevidence.engine.checkpoint import kept_checkpoints
from nevidence.errors import InputError, NevidenceError
from nevidence.report.files import Report
from nevidence.report.folder import SUPERSEDED, now, supersede

Result: TypeAlias = Report | Exception

JOBS = ("simulation", "experiment", "multiverse", "corpus", "phased", "fit", "learn", "iterated")
CHECKPOINTS = ".checkpoints"


def run_hydra_job(config: DictConfig) -> float | None:
    """A single run, or one job under a launcher other than ours."""
    hydra = HydraConfig.get()
    folder, overrides = Path(hydra.runtime.output_dir), list(hydra.overrides.task)
    find_user_modules(hydra.runtime.config_sources)
    runtime.keep_compilations()
    if hydra.mode == RunMode.MULTIRUN:
        try:
            resolved: Config | InputError = resolve(config, overrides)
        except InputError as error:
            resolved = error
        sweep = Path(hydra.runtime.cwd, hydra.sweep.dir)
        job = SweepJob(sweep, folder, hydra.job.num, overrides, resolved)
        if (result := next(run_batches([job]))[1]) is not None:
            job.store(result)
        return job.conclude()
    inputs = runtime.paths(runtime.inputs(OmegaConf.to_container(config)))
    try:
        report = run(resolved := resolve(config, overrides), overrides, folder)
        objective = runtime.add_record(report, resolved)
        names = report.save(folder)
    except BaseException as error:  # The folder now has this run's config, so no results may stay.
        with contextlib.suppress(OSError):
            supersede(folder, folder / SUPERSEDED / now(), inputs)
        if isinstance(error, NevidenceError):
            sys.exit(f"Error: {error}")
        raise
    finally:
        end_of_sweep(folder, inputs)
    ending = "" if objective is None else f"\nObjective: {objective:g}"
    with contextlib.suppress(BrokenPipeError):  # The reader, such as `head`, has seen enough.
        print(f"{report}\n\nWrote {', '.join(names)} to {folder}{ending}", flush=True)
    return objective


def run(config: Config, overrides: list[str], folder: Path, quiet: bool = False) -> Report:
    """Each kind of job has a module, which imports only what it needs, with a function `run`."""
    if kind(config) not in JOBS:
        raise InputError(f"job follows from the task, and cannot be {kind(config)!r}.")
    module = importlib.import_module(f"nevidence.cli.{kind(config)}")
    try:
        with kept_checkpoints() as remove:
            report = module.run(config, Job(overrides, folder / CHECKPOINTS, quiet))
    except (MemoryError, JaxRuntimeError) as error:
        if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
            raise InputError(
                "This job ran out of memory. Give it less data, or fewer runs."
            ) from None
        raise
    report.afterwards = remove
    return report


def fuse(jobs: Sequence[SweepJob]) -> list[list[SweepJob]]:
    """Group the jobs that can share a compiled call."""
    from nevidence.cli.simulation import as_case
    from nevidence.engine.cases import groups

    def key(job: SweepJob) -> Hashable:
        if isinstance(job.config, dict) and kind(job.config) == "simulation":
            try:
                case = as_case(job.config)
                return job.number if case.is_grid() else case.group()
            except NevidenceError:
                pass  # It fails again, by name, when it is run alone.
        return job.number

    return [[jobs[index] for index in group] for group in groups(map(key, jobs))]


def run_batches(group: Sequence[SweepJob]) -> Iterator[tuple[SweepJob, Result | None]]:
    """Each job's result, or None if its folder already holds it.

    Batches do not depend on what is done already, so a resumed sweep repeats even the rounding.
    """
    done = [job.is_done() for job in group]
    start, size = 0, len(group)
    while start < len(group):
        crowding.make_room(crowding.BETWEEN_JOBS)
        results: Iterator[Result | None]
        try:
            if len(group) > 1:
                from nevidence.cli.simulation import jobs_per_batch, run_fused

                size = jobs_per_batch(group[0].settings)
            batch = group[start : start + size]
            if all(done[start : start + size]):
                results = iter([None] * len(batch))
            elif len(group) > 1:
                results = run_fused([job.settings for job in batch])
            else:
                results = iter(
                    [run(batch[0].settings, batch[0].overrides, batch[0].folder, quiet=True)]
                )
        except Exception as error:  # A fault in one user's learner must not stop the other jobs.
            results = iter([error] * size)
        for index, result in zip(range(start, len(group)), results, strict=False):
            yield group[index], None if done[index] else result
        start += size
