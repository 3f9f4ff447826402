"""The manual's Python and its commands run, a page at a time."""

import re
import shlex
import shutil
from pathlib import Path

import manual_files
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
QUICK = ["README.md", "tutorial.md", "corpora.md"]  # The other pages' commands are slow tests.


def blocks(page, kind):
    return re.findall(f"```{kind}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("nevidence ")]


def save_files(page, folder):
    shown = re.findall(r'```\w+ title="(.*?)"\n(.*?)```', PAGES[page], re.DOTALL)
    manual_files.save(folder, manual_files.files_for(page) | dict(shown))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_examples_run(page, python, tmp_path):
    save_files(page, tmp_path)
    python("-c", PREAMBLE + "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", QUICK)
def test_quick_commands_run(page, python, tmp_path):
    save_files(page, tmp_path)
    for arguments in commands(page):
        shown = python("-m", "nevidence", *arguments).stdout
        assert ("experiment=" if "--help" in arguments else "\nWrote ") in shown


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "arguments"),
    [
        pytest.param(page, each, id=" ".join(each))
        for page in PAGES
        if page not in QUICK
        for each in commands(page)
    ],
)
def test_other_commands_run(page, arguments, python, tmp_path, request):
    save_files(page, tmp_path)
    if {"data_dir=DIR", "method=hierarchical"} & {*arguments}:
        (tmp_path / "DIR").symlink_to(data := request.getfixturevalue("data"))
        shutil.copy(data / "nicenboim_vasishth_retrieval/trials.csv", tmp_path)
    assert "\nWrote " in python("-m", "nevidence", *arguments).stdout


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page not in QUICK])
def test_commands_compose(page):
    """Far quicker than running them."""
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
