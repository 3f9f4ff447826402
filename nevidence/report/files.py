"""What a run has to show and to store, and the one way that it is written."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from nevidence.report.folder import Writer, write_results
from nevidence.tasks.tables import FORMULA_STARTS, PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
MAX_PRINTED_ROWS = 60


@dataclass
class Report:
    """Text and tables to print, and files to write.

    Attributes:
        shown: Lines and tables for the terminal. `str(report)` lays them out.
        tables: Written as NAME.csv.
        datasets: Written as NAME.nc.
        figures: Written as NAME.png and NAME.pdf.
        files: Other files by their full name: text, bytes, or a function that writes to a path.
        afterwards: Called once all are written, to remove what only a failed run would need.
        inputs: The files that the run read, which saving must not lose.
    """

    shown: Sequence[str | pd.DataFrame] = ()
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    datasets: dict[str, xr.Dataset] = field(default_factory=dict)
    figures: dict[str, "Figure"] = field(default_factory=dict)
    files: dict[str, str | bytes | Writer] = field(default_factory=dict)
    afterwards: Callable[[], object] = lambda: None
    inputs: frozenset[Path] = frozenset()

    def __str__(self) -> str:
        return "\n".join(part if isinstance(part, str) else as_text(part) for part in self.shown)

    def names(self) -> list[str]:
        """The files that `save` writes."""
        kinds = (self.tables, ["csv"]), (self.datasets, ["nc"]), (self.figures, ["png", "pdf"])
        named = [f"{name}.{end}" for names, ends in kinds for name in names for end in ends]
        return [*named, *self.files]

    def save(self, folder: PathLike) -> list[str]:
        """Write every file or, on any failure, none. Returns their names.

        An earlier report's other files move to `superseded/`. No file of the user's is replaced.
        """
        files: dict[str, str | bytes | Writer] = {}
        files |= {f"{name}.csv": table_csv(table) for name, table in self.tables.items()}
        files |= {f"{name}.nc": as_netcdf(data) for name, data in self.datasets.items()}
        for name, figure in self.figures.items():
            from nevidence.report.style import render

            files |= {f"{name}.{kind}": render(figure, kind) for kind in ("png", "pdf")}
        files |= self.files
        write_results(Path(folder).expanduser(), files, self.inputs)
        self.afterwards()
        return [*files]


def quantities(
    rows: Iterable[Sequence[Any]] | Mapping[str, Any],
    references: Mapping[str, Any] | None = None,
    source: str | Mapping[str, str] = "",
) -> pd.DataFrame:
    """The table of results.csv, with the columns `quantity`, `value`, `reference` and `source`.

    Args:
        rows: The first three, or all four, for each row; or our values by name.
        references: With values by name, the references that there are.
        source: Where the references are from: one text for all, or one for each by name.
    """
    if isinstance(rows, Mapping):
        rows = [(name, value, (references or {}).get(name)) for name, value in rows.items()]
    filled = [
        (*row, source if isinstance(source, str) else source.get(row[0], ""))[:4] for row in rows
    ]
    table = pd.DataFrame(filled, columns=["quantity", "value", "reference", "source"])
    table = table.astype({"reference": float})
    return table.assign(source=table["source"].where(table["reference"].notna(), ""))


def as_csv(columns: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """CSV in which no text can run as a spreadsheet formula, and a missing number is empty."""
    return _joined(columns, (map(guarded, row) for row in rows))


def table_csv(table: pd.DataFrame) -> str:
    """`as_csv` of a table, which spells each distinct value of a column once."""

    def cells(column: pd.Series) -> list[str]:
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            return [str(guarded(each)) for each in column]  # 1, 1.0 and True would count as one.
        codes, values = column.factorize()
        return np.array([*(str(guarded(x)) for x in values.tolist()), ""], object)[codes].tolist()

    return _joined(table.columns, zip(*(cells(column) for _, column in table.items()), strict=True))


def _joined(columns: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(guarded, columns))
    writer.writerows(rows)
    return text.getvalue()


def as_netcdf(dataset: xr.Dataset) -> bytes:
    attributes = {
        k: str(v) if isinstance(v, int) and v >= 2**31 else v for k, v in dataset.attrs.items()
    }
    stamped = dataset.assign_attrs(attributes, format_version=FORMAT_VERSION)
    names = {*stamped.variables, *stamped.dims}
    stamped = stamped.rename({n: str(n).replace("/", "_") for n in names if "/" in str(n)})
    is_plain = all(re.fullmatch(r"\w[\w. -]*", str(name), re.ASCII) for name in names)
    return bytes(stamped.to_netcdf(engine="scipy" if is_plain else "h5netcdf"))


def as_text(table: pd.DataFrame) -> str:
    text = table.to_string(index=False, na_rep="", max_rows=MAX_PRINTED_ROWS, float_format=rounded)
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", "?", text)  # A name must not steer the terminal.


def rounded(value: float) -> str:
    return f"{value:.3f}" if value == 0 or abs(value) >= 0.01 else f"{value:.2g}"


def guarded(value: Any) -> object:
    if isinstance(value, str):
        is_formula = value.startswith(FORMULA_STARTS) and not re.fullmatch(r"[+-][\d.]*", value)
        return f"'{value}" if is_formula else value
    return "" if value is None or value != value else value
