"""perfprint replay"""

from pathlib import Path
from typing import Annotated

from extractors.base.options import Option
from extractors.cli.common import Flags, print_json
from extractors.tune.options import ReplayOptions


class ReplayFlags(ReplayOptions, Flags):
    export: Annotated[Path | None, Option("Write it as stand-alone C instead.", "DIR2")] = None


def main(options: ReplayFlags) -> None:
    from extractors.report import sweeps, terminal
    from extractors.report.blocks import NextStep
    from extractors.store.fits import load_fit
    from extractors.tune import replay

    fit = load_fit(options.fit)
    if options.export:
        when = "with --export, which writes the proxy as fitted"
        options.refuse_all_but(when, "fit", "export", "as_json")
        replay.export(fit, options.export)
        terminal.note(fit.provenance())
        terminal.note(f"Wrote {options.export}. Build it with make, and run ./proxy.")
        if options.as_json:
            print_json({"format": fit.format, "path": str(options.export)})
        return

    with terminal.progress_bar() as progress:
        run = replay.job_for(fit, options).run(options.output, progress)
    targets = [fit.target] if fit.target else []
    options.show(lambda: sweeps.to_dict(run, targets), lambda: sweeps.replay_sections(run, targets))
    terminal.warn(run.warnings)
    terminal.note(f"Stored in {run.path}")
    purpose = "to compare it with a replay on another host"
    options.suggest(NextStep(purpose, ["report", run.path, "OTHER"]))
