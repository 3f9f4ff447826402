"""The manual's Python and its commands run, a page at a time."""

import re
import shlex
import shutil
from pathlib import Path

import manual_files
import pytest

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
IN_TURN = """
import sys
from nevidence.cli.main import main
for sys.argv[1:] in {}:
    main()
"""
LONG = re.compile(  # Experiments, and what spends ten seconds or so on compiling.
    r"experiment=|multiverse=|=(hierarchical|objects|dirichlet|grammar_|sequence_|recurrent|bigram)"
)


def blocks(page, kind):
    return re.findall(f"```{kind}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page, long):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    own = [x for x in lines if x.startswith("nevidence ") and bool(LONG.search(x)) == long]
    return [shlex.split(line, comments=True)[1:] for line in own]


def save_files(page, folder):
    shown = re.findall(r'```\w+ title="(.*?)"\n(.*?)```', PAGES[page], re.DOTALL)
    manual_files.save(folder, manual_files.files_for(page) | dict(shown))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_examples_run(page, python, tmp_path):
    save_files(page, tmp_path)
    python("-c", PREAMBLE + "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, long=False)])
def test_commands_run(page, python, tmp_path):
    save_files(page, tmp_path)
    quick = commands(page, long=False)
    shown = python("-c", IN_TURN.format(quick)).stdout
    assert shown.count("\nWrote ") == sum("--help" not in each for each in quick)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "arguments"),
    [
        pytest.param(page, each, id=" ".join(each))
        for page in PAGES
        for each in commands(page, long=True)
    ],
)
def test_long_commands_run(page, arguments, python, tmp_path, request):
    save_files(page, tmp_path)
    if {"data_dir=DIR", "method=hierarchical"} & {*arguments}:
        (tmp_path / "DIR").symlink_to(data := request.getfixturevalue("data"))
        shutil.copy(data / "nicenboim_vasishth_retrieval/trials.csv", tmp_path)
    assert "\nWrote " in python("-m", "nevidence", *arguments).stdout
