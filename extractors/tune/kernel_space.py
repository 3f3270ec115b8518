"""Fits a space over a kernel to the host that will run it."""

from collections.abc import Mapping
from contextlib import suppress

from extractors.base.errors import InputError
from extractors.kernels import config
from extractors.kernels.expansion import expand
from extractors.kernels.points import Point, host_names
from extractors.kernels.space import Space
from extractors.model.fingerprint import DeviceKind, Params, Value
from extractors.model.host import Host
from extractors.tune.space import Dimension, Names, SearchSpace


class _ConstraintNames:
    """What a constraint may name: the host's sizes, and every knob, with sizes as numbers."""

    def __init__(self, host: Host, default: Point) -> None:
        self._host, self._default = host, default
        self._knobs = default.model.knobs_given(default.params)
        self._by_threads: dict[Value, Names] = {}

    def __call__(self, params: Params) -> Names:
        names = self._names(self._default.threads)
        if "threads" in params:
            names = self._names(self._number("threads", params["threads"], names))
        return {**names, **{name: self._number(name, params[name], names) for name in params}}

    def _names(self, threads: Value) -> Names:
        if threads not in self._by_threads:
            placement = self._default.placement
            if isinstance(threads, int) and threads > 0:
                placement = placement._replace(threads=threads)
            names = host_names(self._host, placement.cpus(self._host))
            self._by_threads[threads] = {**names, **self._default.params}
        return self._by_threads[threads]

    def _number(self, name: str, value: Value, names: Names) -> Value:
        """A listed value stays as it was written, such as CORES or 4KiB."""
        knob = self._knobs.get(name.lower())
        if isinstance(value, str) and knob and knob.type in ("size", "count", "real"):
            with suppress(ValueError):  # the candidate will fail, with the knob's own message
                return knob.parse(value, names)
        return value


def on_host(written: Space, host: Host, device: DeviceKind) -> SearchSpace:
    """The space with this host's sizes, and with the kernel's defaults to open the search."""
    kernel = written.user_kernel or written.kernel

    def sweep_of(knobs: Mapping[str, object]) -> config.SweepConfig:
        return config.load(None, kernel, knobs, device, written.origin)

    model = sweep_of(written.knobs).model(written.kernel)  # refuses a knob that the kernel lacks
    space = SearchSpace(written, host_names(host, [host.cpus[0].id]), model.knobs)
    middle = {name: knob.at(0.5) for name, knob in space.knobs.items()}
    # Check every choice of words first, since the search may never draw the one that is wrong.
    axes = [name for name in middle if name.lower() not in model.knobs]
    worded = [name for name in middle if name.lower() in model.structural]
    if axes or worded:
        every = {name: space.knobs[name].values or middle[name] for name in worded}
        expand(sweep_of(dict.fromkeys(axes, 1) | every), host)
    fixed = {name: middle[name] for name, knob in space.knobs.items() if knob.is_fixed}
    given = {name: knob.default for name, knob in space.knobs.items() if knob.default is not None}
    shape = {
        name: middle[name] for name in middle if name in axes or name.lower() == model.shaped_by
    }
    try:
        default, *_ = expand(sweep_of(shape | fixed | given), host)
    except InputError:  # the defaults do not suit the fixed knobs; other points may
        with suppress(InputError):
            return space.checked()
        raise

    if default.threads > 1:  # the caches that a range names are those of all the threads
        space = SearchSpace(written, host_names(host, default.placement.cpus(host)), model.knobs)
    space.constraint_names = _ConstraintNames(host, default)
    for name, knob in space.knobs.items():
        value = default.params[name.lower()]
        if name in fixed:  # stored as a number, so that a replay elsewhere runs the same point
            space.knobs[name] = Dimension([value])
        elif knob.default is None and knob.offers(value):
            knob.default = value
    return space.checked()
