"""Run a file of `experiments/`."""

import inspect
import runpy

from nevidence.cli.config import Config, Job
from nevidence.cli.main import bundled
from nevidence.cli.settings import given_keys
from nevidence.errors import InputError, listing
from nevidence.report.files import Report


def run(config: Config, job: Job) -> Report:
    """Call the file's `run` with the experiment's keys, and the top-level keys that it names."""
    settings = dict(config["experiment"])
    name = settings.pop("name", None)
    path = bundled("experiments") / f"{name}.py"
    if not path.is_file():
        raise InputError(f"experiment.name: there is no experiment {name!r}.")
    function = runpy.run_path(str(path))["run"]
    accepted = inspect.signature(function).parameters
    given = {key.partition(".")[0] for key in given_keys(job.overrides)}
    # In a sweep over experiments, a seed is for those that draw anything.
    shared = {"experiment", "data_dir", "objective", *["seed"] * job.quiet}
    if unread := ({*settings} | given) - {*accepted, *shared}:
        raise InputError(
            f"experiment={name} does not read {listing(sorted(unread))}. "
            f"Its settings are {listing(accepted) or 'fixed'}."
        )
    return function(**{key: config[key] for key in accepted if key in config} | settings)
