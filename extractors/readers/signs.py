"""Finds the line that shows whose output a file is."""

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

# Every format searches every file, so each search is bounded.
_MOST_CANDIDATES, _LONGEST_SIGN = 500, 2000


class Sign(NamedTuple):
    """A line that holds one of some words, and starts with a pattern, in any letter case."""

    words: Sequence[str]  # in lower case
    pattern: str

    def find(self, head: str) -> re.Match[str] | None:
        for start in islice(lines_with(head, self.words), _MOST_CANDIDATES):
            if match := re.match(self.pattern, head[start : start + _LONGEST_SIGN], re.I | re.M):
                return match
        return None


def lines_with(text: str, words: Sequence[str]) -> Iterator[int]:
    """Where each line that holds one of these words starts. The words are in lower case.

    Patterns are tried only on such lines: searching for a word is a hundred times as quick.
    """
    lowered = _lowered(text)
    ahead = {word: lowered.find(word) for word in words}
    while ahead := {word: at for word, at in ahead.items() if at >= 0}:
        first = min(ahead.values())
        yield lowered.rfind("\n", 0, first) + 1
        past = lowered.find("\n", first) % (len(text) + 1)
        ahead = {word: at if at > past else lowered.find(word, past) for word, at in ahead.items()}


@functools.lru_cache(maxsize=1)  # every format asks about the same head
def _lowered(text: str) -> str:
    return text.encode("ascii", "replace").lower().decode()  # of the same length
