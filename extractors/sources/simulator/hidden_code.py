"""Finds whether a native run uses instructions that Valgrind hides from a simulated one.

A library that asks the CPU what it has, as OpenSSL does, takes a longer path under Valgrind. Those
instructions say nothing of the native run's time.
"""

import os
from collections import Counter
from contextlib import suppress

from extractors.base.reasons import Reason
from extractors.model import host
from extractors.sources.perf_events.samples import Sample, UserSamples

# By their flags in /proc/cpuinfo.
_EXTENSIONS = {"avx512f": "AVX-512", "sha_ni": "SHA", "vaes": "VAES", "gfni": "GFNI", "adx": "ADX"}
# Opcodes, by map: 1 is 0F, 2 is 0F 38 and 3 is 0F 3A.
_GFNI = dict.fromkeys([(2, 0xCF), (3, 0xCE), (3, 0xCF)], "GFNI")
_PLAIN = _GFNI | {(2, 0xF6): "ADX", (3, 0xCC): "SHA"} | {(2, n): "SHA" for n in range(0xC8, 0xCE)}
_VEX = _GFNI | {(2, n): "AMX" for n in (0x49, 0x4B, 0x5C, 0x5E)}
_VEX |= {(2, n): "VNNI" for n in range(0x50, 0x54)}
_VEX_256 = _VEX | {(3, 0x44): "VAES"} | {(2, n): "VAES" for n in range(0xDC, 0xE0)}
# glibc's copies wait for memory, and take few instructions at any width.
_MOVES = {(1, n) for n in (0x10, 0x11, 0x28, 0x29, 0x2B, 0x6F, 0x7F, 0xE7)}
_PREFIXES = bytes([0x66, 0x67, 0xF2, 0xF3, *range(0x40, 0x50)])
_REACH = 8  # bytes read on each side of a sample
# Their loops hold other instructions too, and the path around them is several times longer.
_NOTICEABLE_SHARE = 0.02
_REMEDY = (
    "Turn that off in the program for both runs (for OpenSSL, with OPENSSL_ia32cap), "
    "or count on a host with a PMU"
)


def extensions_of_host() -> list[str]:
    flags = host.cpuinfo().get("flags", "").split()
    return [name for flag, name in _EXTENSIONS.items() if flag in flags]


def extension_near(code: bytes) -> str:
    """The hidden extension of the instruction that starts, or else ends, in the middle of `code`.

    An interrupt waits for a slow instruction, so a sample often names the next one. x86 cannot be
    read backwards, but one that works on registers alone has one of two known lengths.
    """
    if name := _decode(code[_REACH:].lstrip(_PREFIXES))[0]:
        return name
    for start in range(_REACH):
        name, operands_at = _decode(code[start:])
        is_of_registers = name and code[start + operands_at] >= 0xC0
        if is_of_registers and _REACH - start - operands_at in (1, 2):  # with an immediate, 2
            return name
    return ""


def _decode(code: bytes) -> tuple[str, int]:
    """The hidden extension of an instruction, if any, and the place of its ModRM byte."""
    first, second, third, fourth, fifth = code.ljust(5, b"\0")[:5]
    if first == 0x62 and 1 <= second & 15 <= 6 and third & 4:  # EVEX, by its fixed bits
        is_wide = fourth >> 5 & 3 == 2  # below 512 bits, AVX2 needs about as many instructions
        return "AVX-512" if is_wide and (second & 7, fifth) not in _MOVES else "", 5
    if first == 0xC4:
        return (_VEX_256 if third & 4 else _VEX).get((second & 31, fourth), ""), 4
    if first == 0x0F and second in (0x38, 0x3A):
        return _PLAIN.get((2 if second == 0x38 else 3, third), ""), 3
    return "", 0


class HiddenCode:
    """Samples the native runs, and reads the instruction at each sample."""

    def __init__(self) -> None:
        self._samples: UserSamples | None = None
        self._seen: Counter[str] = Counter()

    def attach(self, supervisor: int) -> None:
        with suppress(OSError):
            self._samples = UserSamples(supervisor)

    def skip(self) -> None:
        if self._samples:
            self._samples.take()

    def poll(self) -> None:
        for sample, count in Counter(self._samples.take() if self._samples else []).items():
            with suppress(OSError, OverflowError):  # the process has ended since
                self._seen[extension_near(_code_at(sample))] += count

    def close(self) -> None:
        if self._samples:
            self._samples.close()
        self._samples = None

    def difference(self) -> str:
        """Why the two runs cannot be taken to have run the same code, if so."""
        if not (total := self._seen.total()):
            what = (
                "it asks the CPU what it has, Valgrind hides this one's "
                f"{', '.join(extensions_of_host())}, and the native run could not be sampled to "
                "see whether it uses them"
            )
            return Reason("other_code", what, "Allow perf_event_open, as `perfprint doctor` says")
        if (share := 1 - self._seen[""] / total) < _NOTICEABLE_SHARE:
            return ""
        names = " and ".join(name for name, _ in self._seen.most_common() if name)
        what = (
            f"natively it spends {share:.0%} or more of its user time on {names} instructions, "
            "which Valgrind hides, so the simulation ran other code"
        )
        return Reason("other_code", what, _REMEDY)


def _code_at(sample: Sample) -> bytes:
    memory = os.open(f"/proc/{sample.pid}/mem", os.O_RDONLY)
    try:
        if len(code := os.pread(memory, 2 * _REACH, sample.address - _REACH)) == 2 * _REACH:
            return code
        raise ProcessLookupError
    finally:
        os.close(memory)
