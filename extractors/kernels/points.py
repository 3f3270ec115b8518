"""Expands a configuration into points, and refuses those that this host cannot run."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from pydantic import BaseModel

from extractors import units
from extractors.errors import InputError
from extractors.harness.build import Vectors, vectors_of
from extractors.host import Host
from extractors.kernels.config import Range, SweepConfig
from extractors.kernels.einsum.plan import Code, Plan
from extractors.kernels.registry import DeviceKind, Kernel, Knob, Value, kernels
from extractors.units import format_size

MAX_POINTS = 10_000
MAX_COMBINATIONS = 50_000
MAX_CODES = 200
MAX_FLOPS_A_THREAD = 4e12  # about a minute for each einsum
LINE = 64
STREAM_STEP = 8 * LINE
PAST_THE_LLC = 4
_SMALLEST_DRAM_SIZE = 256 << 20
_SLAB_PADDING = 16 << 10  # for the gaps between a kernel's arrays
_USABLE_MEMORY = 0.9
_SHARES = ("l2_share", "llc_share", "dram_share", "page_share")
_FIRST = ("cpu_node", "threads", "spec")  # cache sizes and axes depend on them


class Placement(NamedTuple):
    """Points that agree on these share one process and one arena."""

    threads: int
    pages: str
    node: Value
    cpu_node: Value

    def cpus(self, host: Host) -> list[int]:
        return [cpu.id for cpu in host.cpus if self.cpu_node in ("any", cpu.node)][: self.threads]


ON_DEVICE = Placement(1, "device", "local", "any")


class Point(BaseModel):
    kernel: str
    params: dict[str, Value]
    label: str = ""
    device: DeviceKind = "cpu"

    @property
    def spec(self) -> Kernel:
        return kernels(self.device)[self.kernel]

    @property
    def einsum(self) -> Plan | None:
        return Plan(self.params) if self.spec.axis else None

    def number(self, knob: str) -> int:
        return int(self.params.get(knob, 1 if knob == "threads" else 0))

    @property
    def placement(self) -> Placement:
        if self.device == "gpu":
            return ON_DEVICE
        params = self.params
        return Placement(
            self.number("threads"), str(params["pages"]), params["node"], params["cpu_node"]
        )

    @property
    def buffers(self) -> dict[str, int]:
        """By knob, the bytes of each buffer in use, over all threads."""
        threads = self.number("threads")
        return {
            name: self.number(name) * (1 if knob.split else threads)
            for name, knob in self.spec.knobs.items()
            if (knob.split or knob.when) and self.params.get(knob.when, True)
        }

    @property
    def footprint(self) -> int:
        return plan.footprint if (plan := self.einsum) else sum(self.buffers.values())

    @property
    def slab_bytes(self) -> int:
        return self.footprint // self.number("threads") + _SLAB_PADDING


def codes_for(points: Iterable[Point]) -> list[Code]:
    """What must be generated before these can run."""
    return list(dict.fromkeys(plan.code for point in points if (plan := point.einsum)))


def host_names(host: Host, cpus: list[int], isa: str | None = None) -> dict[str, int]:
    """What a knob's value may refer to."""
    vectors = vectors_of(isa)
    capacities = host.capacities(cpus)
    llc = capacities[max(capacities)]
    wanted = max(PAST_THE_LLC * llc, 2 * sum(capacities.values()), _SMALLEST_DRAM_SIZE)
    return {f"L{level}": size for level, size in capacities.items()} | {
        "LLC": llc,
        "DRAM": min(wanted, host.free_bytes // 4 >> 20 << 20),
        "FREE": host.free_bytes,
        "CPUS": len(host.cpus),
        "CORES": host.cores,
        "LANES": vectors.lanes,
        "REGISTERS": vectors.registers,
    }


def expand(config: SweepConfig, host: Host, isa: str | None = None) -> list[Point]:
    points: dict[tuple[object, ...], Point] = {}
    for index, block in enumerate(config.sweeps):
        before = len(points)
        expansion = _Expansion(config, index, host, isa)
        for kernel in block.kernel:
            for point in expansion.points(kernel):
                points.setdefault((kernel, *point.params.values()), point)
                if len(points) > MAX_POINTS:
                    raise InputError(
                        f"{config.name}: more than the limit of {MAX_POINTS:,} points."
                    )
        if block.kernel and len(points) == before and not expansion.accepted:
            raise InputError(f"{config.origin(index, 'where')}: no point meets these constraints.")
        expansion.check_axes()
    if len(codes_for(points.values())) > MAX_CODES:
        raise InputError(
            f"{config.name}: more than the limit of {MAX_CODES} specs and tiles, each of which "
            "is compiled. Sweep fewer, or search them with tune."
        )
    return _with_distinct_labels(list(points.values()))


def _with_distinct_labels(points: list[Point]) -> list[Point]:
    """Labels round their sizes, so two points may get the same one."""
    seen: dict[str, int] = {}
    for point in points:
        count = seen[point.label] = seen.get(point.label, 0) + 1
        point.label += f" #{count}" if count > 1 else ""
    return points


class _Expansion:
    def __init__(self, config: SweepConfig, index: int, host: Host, isa: str | None) -> None:
        self._config, self._index, self._host, self._isa = config, index, host, isa
        self._block = config.sweeps[index]
        self._tried = 0
        self._turned: set[str] = set()
        self.accepted = 0

    def points(self, name: str) -> Iterator[Point]:
        kernel = kernels(self._config.device)[name]
        for params in self._combinations(kernel, {}, self._names([self._host.cpus[0].id])):
            point = Point(
                kernel=name,
                device=self._config.device,
                params={knob: params[knob] for knob in kernel.knobs_given(params)},
            )
            self._turned.update(params)
            names = self._names(point.placement.cpus(self._host))
            if self._meets_constraints(point, names):
                self.accepted += 1
                point.label = _label(point, names)
                _check_fits(point, self._host, vectors_of(self._isa))
                yield point

    def check_axes(self) -> None:
        """A letter passes for a knob until the specs are known."""
        axes = sorted(name for name in self._turned if len(name) == 1)
        for name in (name for name in self._block.knobs if len(name) == 1 and name not in axes):
            if axes:
                raise InputError(
                    f"{self._config.origin(self._index, name)}: the spec has no axis {name}. "
                    f"Its axes are {', '.join(axes)}."
                )

    def _names(self, cpus: list[int]) -> dict[str, int]:
        return host_names(self._host, cpus, self._isa)

    def _combinations(
        self, kernel: Kernel, chosen: dict[str, Value], names: dict[str, int]
    ) -> Iterator[dict[str, Value]]:
        knobs = kernel.knobs_given(chosen)
        left = [name for name in (*_FIRST, *knobs) if name in knobs and name not in chosen]
        if not left:
            self._tried += 1
            if self._tried > MAX_COMBINATIONS:
                raise InputError(
                    f"{self._config.name}: past the limit of {MAX_COMBINATIONS:,} combinations."
                )
            yield chosen
            return
        name = left[0]
        for value in self._values(name, knobs[name], names | chosen):
            if name == "threads":
                names = self._names(self._cpus(int(value), chosen["cpu_node"]))
            yield from self._combinations(kernel, chosen | {name: value}, names)

    def _cpus(self, threads: int, cpu_node: Value) -> list[int]:
        cpus = Placement(threads, "", "", cpu_node).cpus(self._host)
        if len(cpus) < threads:
            where = "" if cpu_node == "any" else f" on NUMA node {cpu_node}"
            raise InputError(
                f"{self._config.origin(self._index, 'threads')}: threads={threads}, but this "
                f"process may use only {len(cpus)} CPUs{where}. Use fewer threads."
            )
        return cpus

    def _values(self, name: str, knob: Knob, names: Mapping[str, object]) -> list[Value]:
        values: list[Value] = []
        try:
            for entry in self._block.knobs.get(name, [knob.default]):
                texts = _spell_out(entry, knob, names) if isinstance(entry, Range) else [entry]
                values += (knob.parse(text, names) for text in texts)
        except ValueError as error:
            origin = self._config.origin(self._index, name)
            raise InputError(
                f"{origin}: {name}: {str(error).rstrip('.')}.".replace("?.", "?")
            ) from None
        if "each" in values:
            nodes = self._host.nodes if name == "node" else [cpu.node for cpu in self._host.cpus]
            values = [*(value for value in values if value != "each"), *nodes]
        return list(dict.fromkeys(values))

    def _meets_constraints(self, point: Point, names: Mapping[str, object]) -> bool:
        knobs = point.spec.knobs.values()
        words = {word: word for knob in knobs for word in knob.words if word.isidentifier()}
        known = {**words, **names, **point.params}
        try:
            return all(units.compute(text, known) for text in self._block.where)
        except ValueError as error:
            raise InputError(f"{self._config.origin(self._index, 'where')}: {error}") from None


def _spell_out(span: Range, knob: Knob, names: Mapping[str, object]) -> list[str]:
    first, last = (units.parse_number(end, names) for end in (span.first, span.to))
    step = units.parse_number(span.step, names) if span.step else None
    if last < first or (first <= 0 if step is None else step <= 0):
        raise ValueError(
            f"the range {first:g}..{last:g} must rise, and from above zero if geometric"
        )
    steps = (last - first) / step if step else math.log(last / first, span.factor)
    if steps >= MAX_POINTS:
        raise ValueError(f"the range has more than the limit of {MAX_POINTS:,} values")
    values = (
        first + n * step if step else first * span.factor**n for n in range(int(steps + 1e-4) + 1)
    )
    # A factor such as 1.4142136 should still land on powers of two.
    rounded = (2 ** round(math.log2(v)) if v > 0 and _near_power_of_two(v) else v for v in values)
    if knob.type == "real":
        return [f"{value:.10g}" for value in values]
    return [
        str(round(value / knob.multiple) * knob.multiple) for value in (values if step else rounded)
    ]


def _near_power_of_two(value: float) -> bool:
    return abs(math.log2(value) - round(math.log2(value))) < 1e-4


def _label(point: Point, names: Mapping[str, object]) -> str:
    """The kernel, its size, stride or extents, and whatever differs from the defaults."""
    known = {**names, **point.params}
    shown = [
        f"{name}={knob.show(point.params[name])}"
        for name, knob in point.spec.knobs_given(point.params).items()
        if (name == "size" and knob.split)
        or name not in point.spec.knobs
        or name in (point.kernel, "precision", "what")
        or point.params[name] != knob.parse(knob.default, known)
    ]
    return " ".join([point.kernel, *shown])


def _check_einsum(point: Point, plan: Plan, vectors: Vectors) -> None:
    if plan.code.tile_columns % vectors.lanes:
        raise InputError(
            f"{point.label}: a vector here holds {vectors.lanes} floats. Make tile_columns a "
            "multiple of that."
        )
    if plan.flops > MAX_FLOPS_A_THREAD * point.number("threads"):
        raise InputError(
            f"{point.label}: its {plan.flops:.2g} FLOPs are past the limit of "
            f"{MAX_FLOPS_A_THREAD:.0e} a thread. Use smaller extents, or more threads."
        )


def _check_fits(point: Point, host: Host, vectors: Vectors) -> None:
    if plan := point.einsum:
        _check_einsum(point, plan, vectors)
    threads = point.number("threads")
    least = max(point.spec.arrays * STREAM_STEP, point.number("stride"), LINE)
    buffers = {} if plan else {"size": least}
    if point.number("writes"):
        buffers["write_size"] = max(point.number("write_stride"), LINE)
    for knob, smallest in buffers.items():
        smallest = math.ceil(smallest / LINE) * LINE
        if point.number(knob) // threads < smallest:
            raise InputError(
                f"{point.label}: {knob} must be at least {smallest * threads} bytes, one step for "
                "each thread. Raise it, lower the stride, or add a constraint under `where`."
            )
    if sum(float(point.params.get(name, 0)) for name in _SHARES) > 1 + 1e-6:
        raise InputError(f"{point.label}: {', '.join(_SHARES)} add up to more than 1. Lower them.")
    if point.footprint > _USABLE_MEMORY * host.free_bytes:
        raise InputError(
            f"{point.label}: needs {format_size(point.footprint)} of memory, and this "
            f"{host.memory_limited_by} has {format_size(host.free_bytes)} free. Use a smaller size."
        )
    if point.placement.node not in ("local", *host.nodes):
        nodes = ", ".join(map(str, host.nodes))
        raise InputError(f"{point.label}: this host's NUMA nodes with memory are {nodes}.")


def by_placement(points: list[Point]) -> dict[Placement, list[int]]:
    groups: dict[Placement, list[int]] = {}
    for index, point in enumerate(points):
        groups.setdefault(point.placement, []).append(index)
    return groups
