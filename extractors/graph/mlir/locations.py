"""What a location says: JAX's path of named scopes, and the line of source."""

from pathlib import PurePath

from jaxlib.mlir import ir


def scopes(location: ir.Location) -> list[str]:
    """As in `jit(f)/attention/dot_general`, which ends with the primitive's name."""
    if isinstance(location, ir.FusedLoc):
        return next(filter(None, map(scopes, location.locations)), [])
    if isinstance(location, ir.CallSiteLoc):  # what inlining leaves
        return scopes(location.caller) + scopes(location.callee)
    if not isinstance(location, ir.NameLoc) or isinstance(location.child_loc, ir.FileLineColLoc):
        return []  # a name straight around a line is a Python function's
    if location.name_str.endswith(":"):  # only the primitive's kind
        return scopes(location.child_loc)
    return [part for part in location.name_str.split("/") if part]


def source(location: ir.Location, module_file: str) -> str:
    """The innermost frame. Where the text gave no locations, that is a line of the module."""
    if isinstance(location, ir.FileLineColLoc):
        file = module_file if location.filename == "-" else PurePath(location.filename).name
        return f"{file}:{location.start_line}"
    inner = []
    if isinstance(location, ir.NameLoc):
        inner = [location.child_loc]
    elif isinstance(location, ir.CallSiteLoc):
        inner = [location.callee, location.caller]
    elif isinstance(location, ir.FusedLoc):
        inner = list(location.locations)
    return next(filter(None, (source(child, module_file) for child in inner)), "")
