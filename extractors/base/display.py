"""How a result shows itself: in a few lines at a prompt, and as a table in a notebook."""

import html
import re
import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """With control characters spelt out, so that a user's text cannot drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


class Result:
    def _headline(self) -> str:
        raise NotImplementedError

    def rows(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows())

    def __repr__(self) -> str:
        text = printable(f"<{type(self).__name__} {self._headline()}")
        return textwrap.fill(text, 79, max_lines=4, placeholder=" ...", subsequent_indent=" ") + ">"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=60, max_cols=24, na_rep="")
        return f"<p>{html.escape(self._headline())}</p>\n{table}"
