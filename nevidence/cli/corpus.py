"""The jobs on an event file or a text: train, solve for the equilibrium, or score."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nevidence.cli.config import Config, Job, build
from nevidence.cli.settings import ACTIONS
from nevidence.engine.training import train
from nevidence.errors import InputError, flag, listing
from nevidence.report.files import Report
from nevidence.report.weights import weights_writer
from nevidence.representations.base import Representation
from nevidence.tasks.events import Events
from nevidence.tasks.text import Text

MAX_STORED_ACTIVATIONS = 50_000_000
ROWS_SHOWN = 10


def run(config: Config, job: Job) -> Report:
    if (action := str(config["action"])) not in ACTIONS:
        raise InputError(f"action must be one of {listing(ACTIONS)}, not {action!r}.")
    for key in "csv", "errors":
        flag(key, config[key])
    events = _events(config)
    sizes = f"{len(events.cues):,} cues, {len(events.outcomes):,} outcomes"
    print(f"{events.name}: {len(events):,} events, {sizes}.", *events.notes, sep="\n", flush=True)
    if action == "score":
        return _score(config, events)
    if action == "expect":
        return _expect(config, events)
    if action == "equilibrium":
        from nevidence.analysis.equilibrium import equilibrium

        if config["learner"].get("_target_") != "nevidence.DeltaRule":
            raise InputError("learner: the equilibrium is the delta rule's, whatever its rate.")
        return _weights(config, events, equilibrium(events), Report())
    return _train(config, events, job.checkpoint)


def _events(config: Config) -> Events:
    representation, task = build(config, "representation"), build(config, "task")
    if isinstance(task, Text):
        if (
            representation is None
            or isinstance(representation, Representation)
            or not callable(representation)
        ):
            raise InputError("representation: a text needs letter_ngrams or context_words.")
        return representation(task)
    if representation is not None:
        raise InputError("representation: an event file has its cues and outcomes already.")
    return task


def _train(config: Config, events: Events, checkpoint: Path) -> Report:
    keys = "weights", "cue_vectors", "outcome_vectors", "order", "epochs", "seed"
    learner, shared, report = build(config, "learner"), {k: config[k] for k in keys}, Report()
    if config["watch"] or config["errors"]:
        from nevidence.engine.tracing import trace

        _add_curves(
            report,
            "trace",
            trace(events, learner, _watch(config), errors=config["errors"], **shared),
        )
    saving = {
        "checkpoint": checkpoint,
        "checkpoint_seconds": config["checkpoint_seconds"],
    }
    return _weights(
        config, events, train(events, learner, seeds=config["seeds"], **shared, **saving), report
    )


def _expect(config: Config, events: Events) -> Report:
    from nevidence.analysis.equilibrium import expected_curve
    from nevidence.engine.estimate import Schedule

    if not config["watch"]:
        raise InputError("action=expect needs weights to follow, as in 'watch=[[cue,outcome]]'.")
    schedule = Schedule(epochs=config["epochs"], curve=config["curve"] or 100)
    after = np.unique(np.linspace(0, len(events) * schedule.epochs, schedule.curve + 1).round())
    curve = expected_curve(events, build(config, "learner"), after.tolist(), _watch(config))
    report = Report(["The expected weights at the end:", curve[-1].to_dataframe()])
    _add_curves(report, "expected", curve.to_dataset())
    return report


def _score(config: Config, events: Events) -> Report:
    from nevidence.analysis.scoring import Scorer

    if not config["weights"]:
        raise InputError("action=score needs weights=FILE.")
    scorer = Scorer(str(config["weights"]), events, config["cue_vectors"])
    table = scorer.table()
    report = Report([*scorer.notes, table[:ROWS_SHOWN]], {"scores": table})
    if len(events) * len(scorer.outcomes) <= MAX_STORED_ACTIVATIONS:
        report.datasets["activations"] = scorer.activations().to_dataset()
    else:
        report.shown = [*report.shown, "There are too many activations to store them all."]
    return report


def _watch(config: Config) -> Any:
    if not isinstance(config["watch"], list):
        raise InputError("watch is a list of pairs, as in 'watch=[[cue,outcome]]'.")
    return config["watch"]


def _add_curves(report: Report, name: str, curves: xr.Dataset) -> None:
    from nevidence.report.curves import curves_figure

    report.datasets[name], report.figures[name] = curves, curves_figure(curves)


def _weights(config: Config, events: Events, weights: xr.DataArray, report: Report) -> Report:
    for suffix in (".nc", ".csv")[: 1 + config["csv"]]:
        report.files[f"weights{suffix}"] = weights_writer(weights, suffix)
    frequent = [events.outcomes[i] for i in np.argsort(-events.outcome_counts)[:ROWS_SHOWN]]
    rows = weights[:ROWS_SHOWN] if config["outcome_vectors"] else weights.sel(outcomes=frequent)
    cues, values = rows["cues"].values, rows.values
    table = {
        "outcome": rows["outcomes"].values,
        "best cue": cues[values.argmax(1)],
        "weight": values.max(1),
    }
    report.shown = [pd.DataFrame(table)]
    return report
