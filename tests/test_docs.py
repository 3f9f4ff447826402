"""The manual's Python runs, a page at a time."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: "\n".join(blocks)
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL))
}
PREAMBLE = """
import warnings, nevidence.cli.runtime
warnings.simplefilter("error", UserWarning)
nevidence.cli.runtime.keep_compilations()
del warnings, nevidence
"""


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, python):
    python("-c", PREAMBLE + PAGES[page])
