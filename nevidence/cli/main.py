"""The `nevidence` command."""

import argparse
import gc
import os
import re
import sys
from pathlib import Path

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import CompactHydraException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nevidence.cli.catalogue import catalogue
from nevidence.errors import NevidenceError

PATH_KEYS: tuple[str, ...] = ("path", "dir", "responses", "weights", "vectors", "multiverse")
PATH_KEYS += ("vocabulary", "stop_words", "stimuli")


def bundled(name: str) -> Path:
    """`conf` or `experiments`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def app(config: DictConfig) -> float | None:
    """One job. JAX loads only here, which keeps `--help` and Hydra's own errors quick."""
    from nevidence.cli.job import run_hydra_job

    return run_hydra_job(config)


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leave the GPU to share.
    gc.set_threshold(200_000, 50, 100)  # Imports and tracing make objects that stay.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    sys.argv[1:] = map(_quote_path, sys.argv[1:])
    OmegaConf.register_new_resolver("catalogue", _catalogue, replace=True)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra would print a traceback for a full disk.
    try:
        hydra.main(str(bundled("conf")), "config", version_base="1.3")(app)()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
    except (CompactHydraException, OmegaConfBaseException, NevidenceError) as error:
        sys.exit("\n".join(map(str, filter(None, [f"Error: {error}", error.__cause__]))))
    except OSError as error:
        sys.exit(f"Error: {error}")
    gc.freeze()  # Spares the last collection, at exit.


def _catalogue() -> str:
    """For the help text, in which a dollar sign is doubled."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    own = parser.parse_known_args()[0].config_dir
    return catalogue([bundled("conf"), *filter(None, [own])]).replace("$", "$$")


def _quote_path(argument: str) -> str:
    """Hydra's grammar wants quotes around accents, brackets and numbers, which paths may be."""
    key, equals, value = argument.partition("=")
    if not (equals and key.endswith(PATH_KEYS)) or key.startswith("-") or value[:1] in ("'", '"'):
        return argument
    if re.fullmatch(r"[\d.,]+", value):
        return f"{key}={','.join(map(repr, value.split(',')))}"
    value = ",".join(map(os.path.expanduser, value.split(",")))
    try:
        OverridesParser.create().parse_overrides([f"{key}={value}"])
    except OverrideParseException:
        value = "'{}'".format(re.sub(r"(\\*)('|$)", _escape, value))
    return f"{key}={value}"


def _escape(match: re.Match[str]) -> str:
    """Within quotes, Hydra doubles the backslashes that precede a quote."""
    return 2 * match[1] + ("\\'" if match[2] else "")
