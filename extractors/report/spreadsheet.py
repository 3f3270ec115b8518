"""CSV that a spreadsheet opens without running any of it."""

import csv
import io
from collections.abc import Mapping, Sequence

from extractors.base.display import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    return "'" * cell.lstrip(" ").startswith(_FORMULA_STARTS) + printable(cell)


def to_csv(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(name, "")) for name in columns] for row in rows)
    return text.getvalue()
