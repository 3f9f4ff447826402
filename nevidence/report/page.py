"""One HTML file that needs nothing else, and runs no script."""

import base64
import html
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from nevidence.report.files import rounded, table_csv
from nevidence.report.style import render

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; font-size: 1.2rem }
img { max-width: 100% }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #ddd; text-align: left;
         overflow-wrap: break-word }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Heading(NamedTuple):
    text: str


class Download(NamedTuple):
    name: str
    table: pd.DataFrame


Block: TypeAlias = (
    str | Heading | Download | pd.DataFrame | Figure | Path
)  # A path is that of a PNG.


def page(title: str, blocks: Iterable[Block]) -> str:
    body, alternative = [], title
    for block in blocks:
        if isinstance(block, Heading):
            body.append(f"<h2>{html.escape(alternative := block.text)}</h2>")
        elif isinstance(block, Download):
            content = table_csv(block.table).encode()
            name, link = html.escape(block.name), _inline("text/csv", content)
            body.append(f'<p><a download="{name}" href="{link}">Download {name}</a></p>')
        elif isinstance(block, pd.DataFrame):
            body.append(block.to_html(index=False, border=0, na_rep="", float_format=rounded))
        elif isinstance(block, Figure | Path):
            image = block.read_bytes() if isinstance(block, Path) else render(block, "png")
            source = _inline("image/png", image)
            body.append(f'<img alt="{html.escape(alternative)}" src="{source}">')
        else:
            body.append(f"<p>{html.escape(block)}</p>")
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>{STYLE}</style></head>\n"
        f"<body><h1>{html.escape(title)}</h1>\n" + "\n".join(body) + "\n</body></html>\n"
    )


def _inline(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
