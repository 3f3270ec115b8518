"""Fills in what earlier releases did not store, or stored under other names.

Their sentences are fixed for good, so this is the one place that may read meaning into words.
"""

from typing import Any

from extractors.counters.simulation import Simulation

Json = dict[str, Any]

_LEFT_TO_TRIAL_OR_HOST = ("streams", "prefetch", "block", "blocks", "tile_columns", "block_columns")


def manifest(stored: Json) -> None:
    plan = stored["counters"]
    if stored.get("kind") == "tune" and "simulator" not in stored["config"]:
        stored["config"]["simulator"] = "callgrind"
        if simulation := plan.get("simulation"):  # it was this host's, and is now the target's
            stored["config"]["llc_size"] = simulation["geometry"]["llc"]["bytes"]
    for point in stored.get("points", ()):
        if (point.get("device"), point["kernel"]) == ("gpu", "fma"):
            point["params"].setdefault("precision", "fp32")
    if "source" in plan:
        return
    plan["source"] = {"simulate": "callgrind"}.get(plan["mode"], plan["mode"])
    if plan.get("profiler"):
        plan["source"] = "profiler"
    if plan.get("simulation"):
        plan["meanings"] = Simulation.model_validate(plan["simulation"]).meanings()
        plan["asked_for"] = plan["reason"] == "that was asked for"
    for point in stored.get("points", ()):
        chosen = _LEFT_TO_TRIAL_OR_HOST + (("nontemporal",) if "streams" in point["params"] else ())
        point["automatic"] = [
            knob for knob in chosen if knob in point["params"] and f" {knob}=" not in point["label"]
        ]
    if stored.get("kind") == "tune":
        problem = stored["config"]
        problem["extra_passes"] = ["tlb"] if problem.pop("tlb", False) else []
        problem["max_time"] = problem.pop("seconds", None)


def roster(stored: Json) -> None:
    job = stored.get("job", {})
    job |= job.pop("settings", {})
    if isinstance(request := job.pop("request", None) or job.get("counters"), dict):
        passes = [name for name in request["passes"] if name != "llc"]
        passes += ["time"] if job.pop("native_pass", False) else []
        job |= {
            "counters": request["mode"],
            "llc_size": request["llc_size"],
            "extra_passes": passes,
        }
    if stored.get("kind") == "sweep" or job.get("counters") == "simulate":
        job.setdefault("simulator", "callgrind")
