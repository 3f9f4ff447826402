"""The manual's Python runs, a page at a time, and its commands name real parts and keys."""

import re
import shlex
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser

ROOT = Path(__file__).parent.parent
PAGES = {
    p.name: p.read_text("utf-8") for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
PREAMBLE = """
import warnings, nevidence.cli.runtime
warnings.simplefilter("error", UserWarning)
nevidence.cli.runtime.keep_compilations()
del warnings, nevidence
"""


def blocks(page, kind):
    return re.findall(f"```{kind}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("nevidence ")]


def save_files(page, folder):
    for name, text in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', PAGES[page], re.DOTALL):
        (folder / name).write_text(text, "utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_examples_run(page, python, tmp_path):
    save_files(page, tmp_path)
    python("-c", PREAMBLE + "\n".join(blocks(page, "python")))


def test_the_tutorials_commands_run(python, tmp_path):
    save_files("tutorial.md", tmp_path)
    for arguments in commands("tutorial.md"):
        assert "Wrote" in python("-m", "nevidence", *arguments).stdout


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands_compose(page):
    """They name files of the reader's own, so they are not run."""
    for arguments in commands(page):
        if {"--help", "--config-dir"} & {*arguments}:
            continue
        overrides = OverridesParser.create().parse_overrides([a for a in arguments if a != "-m"])
        firsts = [
            f"{each.key_or_group}={next(each.sweep_string_iterator())}"
            if each.is_choice_sweep() or each.is_range_sweep()
            else each.input_line
            for each in overrides
            if not each.is_interval_sweep()
        ]
        with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
            compose("config", firsts)
