"""The time that `ts`, `date` or awk puts before each line of a monitor that prints none."""

import re

_DATE = r"\d{4}[-/]\d\d[-/]\d\d[ T_]|\d\d?[-/.]\d\d?[-/.]\d{2,4} |(?:[a-z]{3} +){1,2}\d\d? "
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M)?"
_ZONE_AND_YEAR = r"(?:Z| ?[+-]\d\d:?\d\d| [A-Z]{3,5} \d{4}| UTC| \d{4}(?= ))?"
_STAMP = (
    rf"\[?(?P<time>(?:{_DATE})?{_CLOCK}|\d{{10,19}}(?:\.\d+)?){_ZONE_AND_YEAR}"
    r"\]?(?: ?[,;:|]|\s|$)"
)
_PREFIX = re.compile(_STAMP, re.I)
# A monitor's own time column is followed by a number, and its header has no time before it.
_SIGN = re.compile(rf"^{_STAMP}[ \t]*(?:#|GPU)", re.I | re.M)


def are_in(head: str) -> bool:
    return bool(_SIGN.search(head))


def split(line: str) -> tuple[str, str]:
    """The time, if the line has one, and the monitor's own text."""
    stamp = _PREFIX.match(line)
    return (
        (stamp["time"].replace("_", " "), line[stamp.end() :].rstrip(",;")) if stamp else ("", line)
    )
