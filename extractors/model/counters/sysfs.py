"""The PMUs that the kernel offers, and how each packs an event into `perf_event_attr`."""

import re
from dataclasses import dataclass
from pathlib import Path

from extractors.base.files import system_text
from extractors.model.host import cpu_list

DEVICES = "sys/bus/event_source/devices"
CORE_NAMES = re.compile(r"cpu(_core|_atom|_lowpower)?|armv[89]_.*")
_KEY, _VALUE = re.compile(r"[\w-][\w.-]*"), re.compile(r"0[xX][\da-fA-F]+|\d*")


class EncodingError(ValueError):
    pass


class NoSuchPmuError(EncodingError):
    pass


@dataclass(frozen=True)
class Encoding:
    configs: dict[str, int]
    scale: float = 1.0
    unit: str = ""


@dataclass(frozen=True)
class Pmu:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def type(self) -> int:
        return int(system_text(self.folder / "type"))

    @property
    def is_core(self) -> bool:
        return bool(CORE_NAMES.fullmatch(self.name))

    @property
    def cpus(self) -> list[int]:
        """Where a core PMU counts (empty: everywhere), or where to open a socket's PMU."""
        return cpu_list(system_text(self.folder / ("cpus" if self.is_core else "cpumask")))

    def encode(self, terms: str) -> Encoding:
        """Terms as perf takes them: `event=0x2e,umask=0x41`, a flag, or one of its aliases."""
        configs = dict.fromkeys(("config", "config1", "config2"), 0)
        scale, unit = 1.0, ""
        for key, value in split_terms(terms).items():
            alias = self.folder / "events" / key
            if key in configs:
                configs[key] |= value
            elif layout := system_text(self.folder / "format" / key):
                word, bits = layout.split(":")
                if word not in configs:
                    raise EncodingError(f"{self.name} keeps {key} in {word}: unsupported")
                configs[word] |= deposit(value, bits)
            elif meaning := system_text(alias):
                for word, packed in self.encode(meaning).configs.items():
                    configs[word] |= packed
                scale = float(system_text(alias.with_name(f"{key}.scale")) or 1)
                unit = system_text(alias.with_name(f"{key}.unit"))
            else:
                raise EncodingError(f"this kernel's {self.name} PMU has no {key}")
        return Encoding(configs, scale, unit)


def split_terms(terms: str) -> dict[str, int]:
    values = {}
    for term in terms.split(","):
        key, _, value = (part.strip() for part in term.partition("="))
        if not (_KEY.fullmatch(key) and _VALUE.fullmatch(value)):
            raise EncodingError(f'cannot read the term "{term}"')
        values[key] = int(value, 16) if value[:2].lower() == "0x" else int(value or 1)
    return values


def deposit(value: int, bits: str) -> int:
    """Spreads a value over bit ranges that may be split, such as AMD's `0-7,32-35`."""
    positions = cpu_list(bits)
    if value >> len(positions):
        raise EncodingError(f"{value:#x} does not fit in bits {bits}")
    return sum((value >> index & 1) << position for index, position in enumerate(positions))


def pmus(root: Path) -> list[Pmu]:
    offered = [Pmu(entry.parent) for entry in (root / DEVICES).glob("*/type")]
    return sorted(offered, key=lambda pmu: (pmu.name == "cpu_atom", len(pmu.name), pmu.name))


def instances(wanted: str, available: list[Pmu]) -> list[Pmu]:
    """`core` is every core PMU; `uncore_imc` is `uncore_imc_0`, `uncore_imc_1` and so on."""
    if wanted == "core":
        return [pmu for pmu in available if pmu.is_core]
    return [pmu for pmu in available if re.fullmatch(rf"{re.escape(wanted)}(_\d+)?", pmu.name)]
