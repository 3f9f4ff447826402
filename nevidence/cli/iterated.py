"""The job that passes a language down chains of learners."""

from nevidence.analysis.iterated import iterate
from nevidence.analysis.transmission import too_large, transmission
from nevidence.cli.config import Config, Job, build
from nevidence.report.files import Report
from nevidence.report.iterated import iterated_report
from nevidence.tasks.hypotheses import Hypotheses
from nevidence.tasks.starts import Tallies


def run(config: Config, job: Job) -> Report:
    keys = "task", "learner", "representation", "readout"
    task, learner, representation, readout = (build(config, key) for key in keys)
    shared = {key: config[key] for key in ("generations", "bottleneck", "maximise")}
    own = {key: config[key] for key in ("chains", "epochs", "keep", "seed")}
    result = iterate(task, learner, representation, readout, **shared, **own)
    if not isinstance(task, Hypotheses | Tallies):
        return iterated_report(result)
    if reason := too_large(task, result.bottleneck):
        report = iterated_report(result)
        report.shown = [*report.shown, f"\n{reason}"]
        return report
    return iterated_report(result, transmission(task, learner, **shared))
