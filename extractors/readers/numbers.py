"""Numbers as tools print them in any locale."""

import math
import re

_MARKS = r",.'\u2019\u202f\u00a0\u2009\u066b\u066c"
# A plain space groups only whole threes: pasting turns no-break spaces into it.
GROUPED = rf"\d{{1,30}}(?:[{_MARKS}]\d{{1,9}}| \d{{3}}(?!\d)){{0,9}}"
_GROUPS = re.compile(r"\d{1,4}(?:(\D)\d{2,4}(?:\1\d{2,4})*)?|\d+")


def grouped(text: str) -> float:
    """A count with 0, 2 or 6 decimals, as perf prints it, which needs no locale to be read.

    A last mark followed by three or four digits can only be grouping. Raises ValueError where
    the groups are uneven, since two numbers have then run together.
    """
    if text.isdigit():
        return float(text)
    whole, fraction = text, "0"
    last = re.fullmatch(r"(.+)([.,\u066b])(\d{1,2}|\d{6})", text)
    if last and last[2] not in last[1]:
        whole, fraction = last[1], last[3]
    if not _GROUPS.fullmatch(whole) or re.search(r"\D\d\d$", whole):
        raise ValueError(text)
    return float(re.sub(r"\D", "", whole) + "." + fraction)


def in_any_locale(text: str) -> float:
    """As `grouped` where that reads it, and else as `cell`."""
    try:
        return grouped(text)
    except ValueError:
        return cell(text)


def decimal(text: str) -> float:
    """A number with no grouping, and a decimal point or comma."""
    return float(text.replace(",", ".").replace("\u066b", "."))


def cell(text: str, decimal_comma: bool = False) -> float:
    """A table's cell; NaN where it holds no finite number, as with `-`, `N/A` and `+Inf`."""
    try:
        value = float(text if not decimal_comma else "?")
    except ValueError:
        point, group = ",." if decimal_comma else ".,"
        digits = re.sub(rf"(?<=\d)[{group}'\u2019\u202f\u00a0 ](?=\d{{3}}(?!\d))", "", text)
        if group in digits:
            return math.nan
        try:
            value = float(digits.strip().rstrip("%").replace(point, "."))
        except ValueError:
            return math.nan
    return value if math.isfinite(value) else math.nan


def ungrouped(text: str) -> float:
    """As `cell`, from a tool that groups no digits, so that a comma is a decimal one."""
    return cell(text, "," in text)
