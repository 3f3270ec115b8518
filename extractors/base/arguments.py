"""An argument takes effect or is refused. These are the two refusals."""

from extractors.base.caller import argument
from extractors.base.errors import InputError


def refuse_unused(when: str, **is_given: object) -> None:
    """Refuses the first argument that is given. `when` ends the sentence "It has no effect"."""
    if name := next((name for name, given in is_given.items() if given), None):
        raise unused(argument(name), when)


def unused(spelling: str, when: str) -> InputError:
    return InputError(f"{spelling} has no effect {when}. Leave it out.")


def refuse_changed(folder: object, **is_changed: object) -> None:
    """A resumed run goes on as it began, so other settings could only be ignored."""
    if name := next((name for name, changed in is_changed.items() if changed), None):
        raise InputError(
            f"{folder} was begun with another {argument(name)}, and resuming cannot change that. "
            "Leave it out, or choose another folder."
        )
