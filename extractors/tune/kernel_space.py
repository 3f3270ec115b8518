"""Fits a space over a built-in kernel to the host that will run it."""

from collections.abc import Mapping

from extractors.errors import InputError
from extractors.fingerprint import Params
from extractors.host import Host
from extractors.kernels import config, points
from extractors.kernels.points import Point
from extractors.kernels.registry import DeviceKind, Value
from extractors.tune.space import Knob, Space


class _Surroundings:
    """What a constraint may name besides the knobs: the host's sizes, and the other defaults."""

    def __init__(self, host: Host, default: Point) -> None:
        self._host, self._default = host, default
        self._by_threads: dict[object, dict[str, object]] = {}

    def __call__(self, params: Params) -> Mapping[str, object]:
        threads = params.get("threads")
        if threads not in self._by_threads:
            placement = self._default.placement
            if isinstance(threads, int) and threads > 0:
                placement = placement._replace(threads=threads)
            names = points.host_names(self._host, placement.cpus(self._host))
            self._by_threads[threads] = {**names, **self._default.params}
        return self._by_threads[threads]


def on_host(space: Space, host: Host, device: DeviceKind) -> Space:
    """A knob with no default gets the kernel's, so that the search opens with those."""
    middle = {name: knob.at(0.5) for name, knob in space.knobs.items()}
    config.load(None, space.kernel, middle, device, space.origin)
    _check_einsum(space, host, device)
    fixed = {name: middle[name] for name, knob in space.knobs.items() if knob.is_fixed}
    given = {name: knob.default for name, knob in space.knobs.items() if knob.default is not None}
    shape = {name: value for name, value in middle.items() if name == "spec" or len(name) == 1}
    wanted = config.load(None, space.kernel, shape | fixed | given, device, space.origin)
    try:
        default, *_ = points.expand(wanted, host)
    except InputError as error:  # the defaults do not suit the fixed knobs; other points may
        try:
            space.check_constraints()
        except InputError:
            raise error from None
        return space

    fitted = space.within(_Surroundings(host, default))
    for name, knob in fitted.knobs.items():
        value = default.params[name.lower()]
        if name in fixed:  # written as CORES or 4KiB, it must be a number in a constraint
            fitted.knobs[name] = Knob(type="categorical", values=[value])
        elif knob.default is None and _offers(knob, value):
            knob.default = value
    fitted.check_constraints()
    return fitted


def _check_einsum(space: Space, host: Host, device: DeviceKind) -> None:
    """Every spec, pad and axis now, since the search may never draw the one that is wrong."""
    axes = {name: 1 for name in space.knobs if len(name) == 1}
    words = {n: k.values or k.low for n, k in space.knobs.items() if n.lower() in ("spec", "pad")}
    if axes or words:
        points.expand(config.load(None, space.kernel, axes | words, device, space.origin), host)


def _offers(knob: Knob, value: Value) -> bool:
    if knob.values:
        return value in knob.values
    return isinstance(value, int | float) and knob.low <= value <= knob.high
