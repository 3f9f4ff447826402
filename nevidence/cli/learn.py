"""The job that runs a learner of words, topics, sounds or strings."""

from nevidence.cli.config import Config, build, refuse_unread
from nevidence.engine.learning import learn
from nevidence.errors import InputError
from nevidence.report.files import Report
from nevidence.report.learning import learning_report


def run_learn(config: Config) -> Report:
    unread = dict.fromkeys(["order", "per_seed"], "each seed is a run of its own")
    refuse_unread(config, unread | {"epochs": "set learner.sweeps", "curve": "set points"})
    for part in "representation", "readout":
        if config[part]:
            raise InputError(f"{part} does not apply to this task, which the learner reads itself.")
    settings = {key: config[key] for key in ("seeds", "seed", "points")}
    learner, data = build(config, "learner"), build(config, "task")
    if config["query"] is not None and isinstance(data, getattr(learner, "reads", ())):
        learner.encode_query(data, config["query"])  # A slip in it should not cost a long run.
    return learning_report(learn(data, learner, **settings), config["query"])
