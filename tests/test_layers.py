import re
from pathlib import Path

import nevidence

PACKAGE = Path(__file__).parent.parent / "nevidence"
LAYERS = [
    {"draws", "errors", "loops", "progress_bar"},
    {"parameters", "tasks"},
    {"representations", "learners", "readouts"},
    {"engine"},
    {"analysis"},
    {"report"},
    {"cli"},
    {"__init__", "__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def test_imports_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        own, text = path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path.read_text("utf-8")
        for other in set(re.findall(r"(?:from|import) nevidence\.(\w+)", text)) - {own}:
            assert HEIGHT[other] < HEIGHT[own], f"{path} imports {other}"
        assert own == "cli" or not re.search(r"(from|import) (hydra|omegaconf)", text), path


def test_every_public_name_is_in_use():
    root = PACKAGE.parent
    patterns = "README.md", "docs/*.md", "experiments/*.py", "conf/**/*.yaml"
    text = " ".join(path.read_text("utf-8") for each in patterns for path in root.glob(each))
    assert not set(nevidence.__all__) - set(re.findall(r"\w+", text))
