"""perfprint tune"""

from typing import TYPE_CHECKING, Annotated

import typer

from extractors.base.options import Option
from extractors.cli.common import Flags, showing_partial_result
from extractors.tune.options import TuneOptions

if TYPE_CHECKING:
    from extractors.store.fits import Fit


class TuneFlags(TuneOptions, Flags):
    check: Annotated[bool, Option("Exit 1 unless it converges.")] = False


def main(options: TuneFlags) -> None:
    from extractors.fleet import tuning
    from extractors.report import fits, terminal

    def show(fit: "Fit") -> None:
        options.show(lambda: fit.to_dict() | {"path": str(fit.path)}, lambda: fits.sections(fit))
        terminal.warn(fit.warnings)
        terminal.note(f"Stored in {fit.path}")
        options.suggest(fits.next_step(fit))

    with showing_partial_result(show), terminal.progress_bar(log_when_piped=True) as progress:
        fit = tuning.search(options, progress)
    show(fit)
    if options.check and not fit.converged:
        raise typer.Exit(1)
