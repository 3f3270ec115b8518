"""The command for a production GPU host. It reads the vendor's monitor, and disturbs no job."""

import math

from extractors.base.caller import argument, call, note
from extractors.base.errors import InputError
from extractors.model.counters.portable import HOST_LINE

OUTPUT = "prod.txt"
_DEFAULT_SECONDS = 60
_SHORTEST_DCGM_SECONDS = 0.1
# Busy, memory busy, SM active, occupancy, tensor, DRAM active, power and clock.
_DCGM_FIELDS = "203,204,1002,1003,1004,1005,155,100"
_SCRIPTS = {
    "cuda": """
echo "{host}gpu: $(nvidia-smi -i 0 --query-gpu=name --format=csv,noheader)" >{output}
if dcgmi dmon -e {fields} -c 1 >/dev/null; then
  echo "{host}interval: {seconds:g}" >>{output}
  dcgmi dmon -e {fields} -d {milliseconds} -c {samples} >>{output}
else
  echo "DCGM cannot profile here. nvidia-smi is used, which gives no dram_utilization." >&2
  nvidia-smi dmon -s puc -o DT -d {whole_seconds} -c {whole_samples} >>{output}
fi
""",
    "hip": "amd-smi metric --usage --power --csv -w {whole_seconds} -i {whole_samples} >{output}",
}


def for_device(api: str, interval: float, duration: float | None) -> list[str]:
    if api not in _SCRIPTS:
        raise InputError(f"OpenCL has no monitor. Use {argument('device', 'cuda')} or hip.")
    if api == "hip" and interval % 1:
        raise InputError(f"amd-smi samples in whole seconds. Change {argument('interval')}.")
    if interval < _SHORTEST_DCGM_SECONDS:
        raise InputError(f"DCGM samples at most every 100ms. Raise {argument('interval')}.")
    duration, whole_seconds = duration or _DEFAULT_SECONDS, max(1, round(interval))
    note(f"Run this on the host. It records every GPU there. Then: {call('extract', OUTPUT)}")
    script = _SCRIPTS[api].format(
        host=HOST_LINE,
        output=OUTPUT,
        fields=_DCGM_FIELDS,
        seconds=interval,
        milliseconds=round(1000 * interval),
        samples=math.ceil(duration / interval),
        whole_seconds=whole_seconds,
        whole_samples=math.ceil(duration / whole_seconds),
    )
    return ["sh", "-c", script]
