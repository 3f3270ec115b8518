"""A search as it is asked for, or as its folder remembers it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from extractors.analysis import inputs
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import Loadable, Loadables
from extractors.base.caller import Progress, argument, call, note, silent
from extractors.base.errors import InputError
from extractors.kernels import space as spaces
from extractors.kernels.config import KernelChoice
from extractors.match import pair
from extractors.model import host as hosts
from extractors.model.fingerprint import Fingerprint, feature_names
from extractors.model.job import Job
from extractors.store import folder, private
from extractors.store.fits import Fit
from extractors.store.manifest import TuneOptions
from extractors.tune.tuner import Tuner


class TuneJob(Job[Fit], TuneOptions):
    kind = "tune"

    resume: bool = False

    @classmethod
    def of(
        cls,
        target: Loadables | None,
        options: Options,
        space: str | Path | Mapping[str, object] | None,
        kernel: KernelChoice | None,
        knobs: Mapping[str, object] | None,
        features: Iterable[str],
        output: str | Path | None,
        **settings: Any,
    ) -> "TuneJob":
        job = cls.checked(**settings, only=feature_names(features))
        if job.resume and not output:
            again = call("tune_to", resume=True, output="DIR")
            raise InputError(f"Resuming needs the search's folder: {again}.")
        if knobs and not (space or kernel):
            raise InputError(
                f"{argument('knobs')} changes a space. "
                f"Give one, as in {argument('space', 'einsum')}."
            )
        path = Path(output or "")
        job.resume = job.resume and (folder.is_run(path) or not (target or job.maximize))
        if (space or kernel) and (knobs or not job.resume):  # a stored search has its own copy
            job.space = spaces.load(space, kernel, knobs, job.device_kind, bool(job.command))
        if job.resume:
            return job._as_stored_in(path)
        if given := inputs.several(() if target is None else target):
            found = [_one_target(each, options) for each in given]
            # A recording of only a working set says nothing to fit, so it never comes first.
            job.target, *job.other_targets = sorted(found, key=lambda each: not pair.targets(each))
        return job

    def _as_stored_in(self, path: Path) -> "TuneJob":
        manifest = folder.read_manifest(path, "tune")
        if not isinstance(stored := manifest.config, TuneOptions):
            raise InputError(f"{path}: damaged: its manifest does not say what was searched.")
        if self.space and stored.space and not self.space.has_knobs_of(stored.space):
            raise InputError(
                f"{path} searched other knobs. Leave out {argument('knobs')}, or use a new folder."
            )
        is_here = not (stored.hosts or manifest.host.device)
        if is_here and manifest.host.processor != hosts.detect().processor:
            raise InputError(
                f"{path} was begun on {manifest.host.processor.name}. Resume it there."
            )
        stored = stored.with_commands(private.restored(path, stored.commands))
        _announce_stored_code(stored, path)
        budget = {"evaluations": self.evaluations or stored.evaluations, "max_time": self.max_time}
        return TuneJob.checked(**dict(stored) | budget, resume=True)

    def run(self, output: str | Path | None = None, progress: Progress = silent) -> Fit:
        return Tuner(self).run(output, progress, self.resume)


def _announce_stored_code(stored: TuneOptions, path: Path) -> None:
    space = stored.space
    if space and space.user_kernel:
        note(space.user_kernel.announcement(path))
    folder.announce_commands(path, **stored.commands)


def _one_target(given: Loadable, options: Options) -> Fingerprint:
    found = inputs.load_all(given, options)
    if len(workloads := inputs.workloads_of(found)) != 1:
        name = ", ".join(each.name for each in found[:3]) or "The target"
        raise InputError(
            f"{name} holds {len(workloads)} fingerprints, and tune fits one. Name a single one."
        )
    return workloads[0].model_copy(update={"parts": {}, "phases": [], "counts": {}})
