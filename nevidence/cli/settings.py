"""Which keys each kind of job reads. Any other that the user sets is refused."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from nevidence.errors import InputError, listing

PARTS = ("task", "representation", "learner", "readout")
SCHEDULE = ("seeds", "seed", "order", "epochs", "per_seed", "curve")
ALWAYS = ("job", "seed", "objective")
KEYS = (*PARTS, *SCHEDULE, "experiment", "multiverse", "data_dir", "objective", "job")
VECTORS = ("cue_vectors", "outcome_vectors")
JOB_KEYS = {
    "fit": ("model", "responses", "free", "ranges", "method", "by", "pooled", "missing", "options"),
    "learn": ("query", "points", "language", "evaluation", "checkpoint_seconds"),
    "iterated": ("chains", "generations", "bottleneck", "maximise", "keep"),
    "corpus": ("action", "weights", *VECTORS, "watch", "errors", "csv", "checkpoint_seconds"),
}
READS = {
    "simulation": (*PARTS, *SCHEDULE),
    "multiverse": (*PARTS, "multiverse", "seeds", "order", "epochs"),
    "phased": (*PARTS[:3], "seeds", "per_seed"),
    "iterated": (*PARTS, "epochs", *JOB_KEYS["iterated"]),
    "learn": ("task", "learner", "seeds", *JOB_KEYS["learn"]),
    "fit": JOB_KEYS["fit"],
    "corpus": ("task", "representation", "action"),
}
ACTIONS = {
    "train": ("learner", "seeds", "order", "epochs", *JOB_KEYS["corpus"]),
    "equilibrium": ("learner", "csv"),
    "expect": ("learner", "epochs", "watch", "curve"),
    "score": ("weights", "cue_vectors"),
}
ADVICE = {
    "phased": {
        "order": "write ! before a phase to shuffle it",
        "epochs": "raise the counts of its trials",
        "curve": "every trial is recorded already",
        "readout": "its responses are the predictions",
    },
    "iterated": {
        "seeds": "set chains",
        "order": "each learner's examples are drawn at random",
        "per_seed": "set keep",
        "curve": "every generation is recorded already",
    },
    "learn": {
        **dict.fromkeys(["order", "per_seed"], "each seed is a run of its own"),
        **dict.fromkeys(["representation", "readout"], "the learner reads it itself"),
        "epochs": "set learner.sweeps",
        "curve": "set points",
    },
}
USUAL = {"seeds": (1000, 1), "order": ("shuffle_events", "given"), "epochs": (1,)}
"""Defaults that are not empty. Beside them, an empty value is no setting."""


def kind(config: Mapping[str, Any]) -> str:
    return next((key for key in ("experiment", "multiverse") if config.get(key)), config["job"])


def given_keys(overrides: Iterable[str]) -> list[str]:
    """The dotted key that each override on the command line sets."""
    return [each.partition("=")[0].lstrip("+~").rpartition("@")[2] for each in overrides]


def refuse_unread(raw: Mapping[str, Any], overrides: Iterable[str]) -> None:
    """`raw` is the config before its interpolations, through which a part may read other keys."""
    job, given = str(kind(raw)), {key.partition(".")[0] for key in given_keys(overrides)}
    known = (*KEYS, *JOB_KEYS.get(str(raw["job"]), ()))
    if unknown := [key for key in raw if key not in (*known, *_cited(raw, raw))]:
        raise InputError(
            f"Unknown config key {listing(unknown)}. The keys are {listing(known, 99)}."
        )
    if job not in READS or (job == "corpus" and str(raw["action"]) not in ACTIONS):
        return  # An experiment checks its own, and a wrong job or action is refused by name.
    reads = {*ALWAYS, *READS[job], *(ACTIONS[raw["action"]] if job == "corpus" else ())}
    if job == "learn" and raw["language"]:
        reads.add("data_dir")
    while more := _cited(raw, reads) - reads:
        reads |= more
    for key, value in raw.items():
        is_default = key in (*PARTS, "checkpoint_seconds") or value in USUAL.get(key, ())
        if key not in reads and value and (key in given or not is_default):
            if advice := ADVICE.get(job, {}).get(key):
                raise InputError(f"{key} does not apply to this task: {advice}.")
            who = f"action={raw['action']} on events" if job == "corpus" else "This job"
            others = listing(sorted(reads & {*raw} - {"job"}), 99)
            raise InputError(f"{who} does not read {key!r}, but {others}.")


def _cited(raw: Mapping[str, Any], keys: Iterable[str]) -> set[str]:
    return {*re.findall(r"\$\{(\w+)", repr([raw.get(key) for key in keys]))}
