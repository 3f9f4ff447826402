"""A MkDocs hook that fills api.md with the public names."""

import ast
from pathlib import Path
from typing import Any

STUB = Path(__file__).parent.parent / "nevidence/__init__.pyi"
SECTIONS = {
    "engine": "Running",
    "analysis": "Analyses and response models",
    "tasks": "Tasks",
    "representations": "Representations",
    "learners": "Learners",
    "readouts": "Read-outs",
    "report": "Reports",
}


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri != "api.md":
        return markdown
    sections: dict[str, list[str]] = {title: [] for title in [*SECTIONS.values(), "Others"]}
    for line in ast.parse(STUB.read_text("utf-8")).body:
        assert isinstance(line, ast.ImportFrom) and line.module
        title = SECTIONS.get(line.module.partition(".")[0], "Others")
        sections[title] += [f"::: nevidence.{line.module}.{each.name}" for each in line.names]
    parts = (part for title, names in sections.items() for part in [f"## {title}", *names])
    return "\n\n".join([markdown, *parts])
