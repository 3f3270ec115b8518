"""The command line. Commands import the library when they run, so that --help is quick."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress

from extractors.base.caller import called_by
from extractors.base.errors import PerfprintError
from extractors.cli import commands
from extractors.cli.caller import CommandLine, redacted

_BROKEN_PIPE = 141  # as a shell reports SIGPIPE
_INTERNAL_ERROR = 70  # EX_SOFTWARE in sysexits.h


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a signal's KeyboardInterrupt if it falls inside some object's finaliser."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    # Importing makes many objects and no garbage, and collecting them is a fifth of a short run.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # Windows has one
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        run(sys.argv)
    finally:  # or Python would try again to write what could not be written, and exit with 120
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def run(words: list[str]) -> None:
    """Runs one command line, and ends by raising SystemExit."""
    try:
        _invoke(words)
    except BrokenPipeError:
        sys.exit(_BROKEN_PIPE)
    except (PerfprintError, OSError, MemoryError) as error:
        from extractors.base import files
        from extractors.report.terminal import note

        text = files.explained(error) if isinstance(error, OSError) else str(error)
        with suppress(OSError):
            note(f"error: {text or 'out of memory.'}", "red")
        sys.exit(getattr(error, "exit_status", PerfprintError.exit_status))
    except Exception:  # Python's own status would be 1, which a script takes for a failed check
        traceback.print_exc()
        sys.exit(_INTERNAL_ERROR)


def _invoke(words: list[str]) -> None:
    name = next((word for word in words[1:] if not word.startswith("-")), "")
    group, shown = commands.group(name), words
    if name in commands.END_WITH_A_COMMAND:
        shown = redacted(words, name, group.commands[name].params)
    try:
        with called_by(CommandLine(shown)):
            group(words[1:], prog_name="perfprint")
    except SystemExit as ending:
        # Typer and Rich answer a closed pipe with status 1, which here means a failed check.
        cause = ending.__context__
        while isinstance(cause, SystemExit):
            cause = cause.__context__
        if isinstance(cause, BrokenPipeError):
            raise cause from None
        sys.stdout.flush()
        raise
