"""The job that runs a learner of words, topics, sounds or strings."""

import inspect
from typing import Any

from nevidence.analysis.evaluation import evaluate, prepare
from nevidence.cli.config import Config, Job, build, checked_options
from nevidence.cli.settings import given_keys
from nevidence.engine.learning import learn
from nevidence.errors import InputError
from nevidence.learners.strings.base import StringModel
from nevidence.learners.structure import IterativeLearner
from nevidence.report.files import Report
from nevidence.report.learning import learning_report
from nevidence.tasks.languages import choose_language
from nevidence.tasks.strings import Strings


def run(config: Config, job: Job) -> Report:
    settings = {key: config[key] for key in ("seeds", "seed", "points", "checkpoint_seconds")}
    learner, data = build(config, "learner"), build(config, "task")
    if "points" in given_keys(job.overrides) and not isinstance(learner, IterativeLearner):
        raise InputError(f"points does not apply: {type(learner).__name__} makes no sweeps.")
    if config["query"] is not None and isinstance(data, getattr(learner, "reads", ())):
        learner.encode_query(data, config["query"])  # A slip in it should not cost a long run.
    options = _evaluation(config, data, learner)
    learned = learn(data, learner, checkpoint=job.checkpoint, **settings)
    evaluation = None if options is None else evaluate(learned, **options)
    return learning_report(learned, config["query"], evaluation)


def _evaluation(config: Config, data: Any, learner: Any) -> dict[str, Any] | None:
    """The arguments of `evaluate`, checked before anything is learned. None, without a language."""
    _, _, *accepted = inspect.signature(evaluate).parameters.values()
    defaults = {each.name: each.default for each in accepted} | {"seed": config["seed"]}
    which, options = config["language"], checked_options(config, "evaluation", defaults)
    if not (which or options or getattr(data, "language", None)):
        return None
    if not isinstance(learner, StringModel) or not isinstance(data, Strings):
        raise InputError("language and evaluation need a learner that gives strings a probability.")
    if which and not (
        isinstance(which, dict) and {"name", "grammar", "reference"}.issuperset(which)
    ):
        raise InputError("Give language as {name:NAME}, {grammar:FILE} or {reference:FILE}.")
    language = which and choose_language(
        **which, data_dir=config["data_dir"], separator=data.separator
    )
    prepare(data, config["seeds"], language, **defaults | options)
    return {"language": language} | defaults | options
