"""A trace file as a stream of lines, whatever its compression, encoding and line ends."""

import codecs
import functools
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from extractors.base import files
from extractors.base.errors import InputError, quoted

MAX_LINE = 8 << 20
MAX_PREAMBLE = 8 << 20
MAX_WHOLE = 256 << 20  # for formats that cannot be streamed
MAX_EXPANSION = 500
_EXPANSION_GRACE = 8 << 20
_MOST_CANDIDATES, _LONGEST_SIGN = 500, 2000
_FIRST_BLOCK, _BLOCK = 64 << 10, 2 << 20

_COLOUR = re.compile(r"\x1b\[[\d;]*[mHJ]")
_RECORD_INSTEAD = (
    "perf.data holds samples, not counts. Record with `perfprint record`, or with "
    "`perf stat -x ';' -I 1000 -o FILE`"
)
_REFUSED = {
    (b"PERFILE2", b"2ELIFREP", b"PERFFILE"): _RECORD_INSTEAD,
    (b"PK\x03\x04",): "this is a zip archive or a workbook. Unpack it, or save it as CSV",
    (b"BZh91", b"\xfd7zXZ"): "only gzip and zstd are read. Unpack it first",
    (b"NVR\x00",): "this is a binary Nsight report. Export it: ncu --import FILE --csv --page raw",
}


class _Counted(io.RawIOBase):
    """Gives back the bytes that were peeked at, and counts all that it hands out."""

    def __init__(self, peeked: bytes, rest: IO[bytes]) -> None:
        self._peeked, self._rest, self.count = io.BytesIO(peeked), rest, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._peeked.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


class TraceFile:
    """Read once, by `blocks`, `lines` or `text`. `head` may be called before, at no loss."""

    def __init__(self, name: str, stream: IO[bytes], path: Path | None = None) -> None:
        self.name, self.path = name, path
        self.line = 0  # the last one handed out
        self.ends_mid_line = False
        self._stream = self._as_utf8(self._expanded(stream))
        self._ahead = b""
        self._skipped = 0
        self._first_skipped = ""
        self._cut = ""

    def head(self, size: int = _FIRST_BLOCK) -> str:
        self.is_longer_than(size - 1)
        return decode(self._ahead[:size])

    def is_longer_than(self, size: int) -> bool:
        pieces, held = [self._ahead], len(self._ahead)
        while held <= size and (more := next(self._stream, b"")):
            pieces.append(more)
            held += len(more)
        self._ahead = b"".join(pieces)
        return held > size

    def growing_heads(self) -> Iterator[str]:
        """A program may print a great deal before the first count."""
        for size in (_FIRST_BLOCK, 1 << 20, MAX_PREAMBLE):
            yield self.head(size)
            if len(self._ahead) < size:
                return

    def blocks(self) -> Iterator[bytes]:
        """Whole lines, each ended by one newline. The caller keeps `line` up to date."""
        more, self._ahead, held = self._ahead or next(self._stream, b""), b"", b""
        while more:
            if len(held) + (more.find(b"\n") + 1 or len(more)) > MAX_LINE:
                raise InputError(
                    f"{self.name}: a line is longer than the limit of {MAX_LINE >> 20} MiB. "
                    "Is this a trace?"
                )
            if end := more.rfind(b"\n") + 1:
                yield held + memoryview(more)[:end]
                held = b""
            held += more[end:]
            more = next(self._stream, b"")
        if held.strip():
            self.ends_mid_line = True
            yield held + b"\n"

    def lines_of(self, block: bytes) -> Iterator[str]:
        for line in decode(block).split("\n")[:-1]:
            self.line += 1
            yield line

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from self.lines_of(block)

    def passages(self) -> Iterator[str]:
        """Many whole lines at a time, for a pattern to search."""
        for block in self.blocks():
            yield decode(block)
            self.line += block.count(b"\n")

    def text(self) -> str:
        whole = self.head(MAX_WHOLE + 1)
        if len(self._ahead) > MAX_WHOLE:
            raise InputError(f"{self.name}: past the limit of {MAX_WHOLE >> 20} MiB. Split it.")
        return whole

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.name}:{self.line}: {cause}.")

    def skip(self, text: str, line: int | None = None) -> None:
        if text.strip():
            self._skipped += 1
            # Not its text, which may be the recorded command with a password in it.
            self._first_skipped = self._first_skipped or str(line or self.line)

    def doubt_last_number(self, text: str, usual: str = "") -> bool:
        """For one that the file ends in, with no newline. True if it is shorter than `usual`."""
        is_short = len(text.strip()) < len(usual.strip())
        outcome = "It is left out." if is_short else "It is used, since it looks whole."
        self._cut = (
            f"The file ends with no newline, so its last number, {quoted(text.strip())}, "
            f"may be cut short. {outcome}"
        )
        return is_short

    def warnings(self) -> list[str]:
        lines = "1 line that holds" if self._skipped == 1 else f"{self._skipped:,} lines that hold"
        skipped = self._skipped and f"Skipped {lines} no counts, from line {self._first_skipped}."
        return [each for each in (skipped, self._cut) if each]

    def _expanded(self, stream: IO[bytes]) -> Iterator[bytes]:
        try:
            magic = stream.read(4)
            packed = _Counted(magic, stream)
            unpack = _decompressor(magic, packed)
            read, total = unpack or stream.read, 0
            block = (b"" if unpack else magic) + read(_FIRST_BLOCK)
            while block:
                total += len(block)
                if unpack and total > max(_EXPANSION_GRACE, MAX_EXPANSION * packed.count):
                    raise InputError(
                        f"{self.name}: expands past the limit of {MAX_EXPANSION} times its size, "
                        "which no real trace does. If it is one, unpack it first."
                    )
                yield block
                block = read(_BLOCK)
        except (EOFError, zlib.error, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise files.unreadable(self.name, error) from None
            raise InputError(
                f"{self.name}: the archive is truncated or damaged ({error}). Copy it again."
            ) from None

    def _as_utf8(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        block = next(blocks, b"")
        for magics, cause in _REFUSED.items():
            if block.startswith(magics):
                raise InputError(f"{self.name}: {cause}.")
        wide = None
        if files.encoding_of(block) == "utf-16":
            wide = codecs.getincrementaldecoder("utf-16")("replace")
        elif block[257:262] == b"ustar":
            raise InputError(f"{self.name}: this is a tar archive. Unpack it first.")
        elif block[:4096].count(0) > 8:
            raise InputError(f"{self.name}: this is a binary file. Give a tool's text output.")
        block, after_return = block.removeprefix(codecs.BOM_UTF8), False
        while block:
            block = wide.decode(block).encode() if wide else block
            block, after_return = block[after_return and block[:1] == b"\n" :], block[-1:] == b"\r"
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if block:
                yield block
            block = next(blocks, b"")


def _decompressor(magic: bytes, packed: _Counted) -> Callable[[int], bytes] | None:
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=packed).read
    if magic == b"\x28\xb5\x2f\xfd":
        import pyarrow

        return pyarrow.CompressedInputStream(packed, "zstd").read  # type: ignore[no-any-return]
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


def first_line(head: str, words: Sequence[str], pattern: re.Pattern[str]) -> re.Match[str] | None:
    """The pattern's first match at the start of a line that holds one of the words."""
    starts = islice(lines_with(head, words), _MOST_CANDIDATES)
    return next(filter(None, (pattern.match(head[n : n + _LONGEST_SIGN]) for n in starts)), None)


@functools.lru_cache(maxsize=1)  # every format asks about the same head
def _lowered(text: str) -> str:
    return text.encode("ascii", "replace").lower().decode()  # of the same length


def decode(data: bytes) -> str:
    """Without a terminal's colours, and with plain spaces for no-break ones, Latin-1's too."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = data.decode(errors="surrogateescape").replace("\udca0", " ")
        text = text.encode(errors="replace").decode()
    return (_COLOUR.sub("", text) if "\x1b" in text else text).replace("\xa0", " ")


@contextmanager
def opened(path: Path | str) -> Iterator[TraceFile]:
    """`-` is standard input."""
    if str(path) == "-":
        yield TraceFile("standard input", sys.stdin.buffer)
        return
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise files.unreadable(path, error) from None
    with file:
        yield TraceFile(str(path), file, Path(path))
