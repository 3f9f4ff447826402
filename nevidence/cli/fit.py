"""The job that fits a response model to a table."""

import inspect
from collections.abc import Callable
from typing import Any

import jax

import nevidence as ne
from nevidence.analysis.fitting.free import specs
from nevidence.cli.config import Config, Job, build, checked_options
from nevidence.cli.settings import given_keys
from nevidence.errors import InputError, listing
from nevidence.report.files import Report
from nevidence.report.fits import fit_report

METHODS = (
    "likelihood",
    "least_squares",
    "posterior_mode",
    "bayes",
    "hierarchical",
    "evidence",
    "recovery",
)
OPTIONS = "model.activation", "model.retrieval"  # A hierarchy reads their length.


def run(config: Config, job: Job) -> Report:
    if (method := config["method"]) not in METHODS:
        raise InputError(f"method must be one of {listing(METHODS)}, not {method!r}.")
    with jax.enable_x64(True):
        model, free = build(config, "model"), _free(config["free"] or [], config["ranges"] or {})
    table, given = str(config["responses"]), given_keys(job.overrides)

    def call(function: Callable[..., Any], *arguments: Any, **settings: Any) -> Report:
        keys = _keywords(function)
        shared = {key: config[key] for key in ("by", "missing", "seed", "pooled") if key in keys}
        options = checked_options(config, "options", keys - {"method"})
        implied = {"missing": "error", "pooled": method != "hierarchical"}
        for key in implied.keys() & {*given} - keys:
            if config[key] != implied[key]:
                raise InputError(f"{key}={config[key]} does not apply to method={method}.")
        return fit_report(function(*arguments, **shared | settings | options))

    if method == "recovery":
        return call(ne.recover, {type(model).__name__: (model, free)}, table)
    if method == "hierarchical" and hasattr(model, "sample_hierarchy"):
        if unread := [
            k for k in given if k.startswith(("free", "ranges", "model.")) and k not in OPTIONS
        ]:
            raise InputError(
                f"{listing(unread)} does not apply: this hierarchy has its authors' parameters "
                "and priors."
            )
        return call(model.sample_hierarchy, table)
    if method in ("bayes", "hierarchical"):
        return call(ne.sample, model, table, free, hierarchical=method != "bayes")
    if method == "evidence":
        return call(ne.marginal_likelihood, model, table, free)
    return call(ne.fit, model, table, free, method=method)


def _free(names: Any, ranges: Any) -> dict[str, Any]:
    """A prior, or OneOf, is given by its _target_."""
    if not isinstance(ranges, dict):
        raise InputError(
            f"ranges must map names to ranges, as in {{rate:[0,0.3]}}, not {ranges!r}."
        )
    free = {**specs(names), **ranges}
    return {
        name: build({f"free.{name}": each}, f"free.{name}") if isinstance(each, dict) else each
        for name, each in free.items()
    }


def _keywords(function: Callable[..., Any]) -> set[str]:
    parameters = [*inspect.signature(function).parameters.values()]
    if parameters[-1].kind == inspect.Parameter.VAR_KEYWORD:  # Those go to the sampler.
        parameters += inspect.signature(ne.sample_model).parameters.values()
    return {p.name for p in parameters if p.kind == p.KEYWORD_ONLY and p.default is not p.empty}
