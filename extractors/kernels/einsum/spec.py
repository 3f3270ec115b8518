"""A two-operand einsum, and the padding of its axes. Bad text raises ValueError for the user."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

from extractors.base.errors import plural, quoted

MAX_AXES = 12
MAX_PAD = 1 << 20
NO_PAD, TILE_PAD = "none", "tile"
_EXAMPLE = "as in mk,nk->mn"


class Groups(NamedTuple):
    """Any einsum is a batch of matrix products, once each of these groups of axes is flattened."""

    batches: str  # in both operands and the output
    rows: str
    columns: str  # the vectors run along these
    depth: str  # summed over


@dataclass(frozen=True)
class Spec:
    first: str
    second: str
    output: str

    def __str__(self) -> str:
        return f"{self.first},{self.second}->{self.output}"

    @property
    def operands(self) -> tuple[str, str, str]:
        return self.first, self.second, self.output

    @property
    def axes(self) -> str:
        """The output's, then the summed ones."""
        return "".join(dict.fromkeys(self.output + self.first + self.second))

    @property
    def is_swapped(self) -> bool:
        """Whether the first operand has the columns, which follow the output's innermost axis."""
        free = [axis for axis in self.output if (axis in self.first) != (axis in self.second)]
        return bool(free) and free[-1] in self.first

    @property
    def sides(self) -> tuple[str, str]:
        """The operand with the rows, and that with the columns."""
        return (self.second, self.first) if self.is_swapped else (self.first, self.second)

    @functools.cached_property
    def groups(self) -> Groups:
        left, right = self.sides
        return Groups(
            "".join(axis for axis in self.output if axis in left and axis in right),
            "".join(axis for axis in self.output if axis not in right),
            "".join(axis for axis in self.output if axis not in left),
            "".join(axis for axis in dict.fromkeys(right + left) if axis not in self.output),
        )


@functools.lru_cache(maxsize=1024)
def parse_spec(text: str) -> Spec:
    """As numpy reads it, but axes become knobs, so their letters lose their case."""
    written = "".join(text.split())
    inputs, arrow, output = written.partition("->")
    operands = inputs.split(",")

    def refusal(why: str) -> ValueError:
        return ValueError(f"{quoted(text)} is not a plain einsum: {why}")

    if "..." in written:
        raise refusal("give each batch axis a letter in place of ..., as in bmk,bnk->bmn")
    if odd := re.search("[^A-Za-z,]", inputs) or re.search("[^A-Za-z]", output):
        raise refusal(f"it has {quoted(odd[0])} where an axis's letter should be, {_EXAMPLE}")
    if len(operands) != 2:
        raise refusal(f"it needs two operands, {_EXAMPLE}. Inside [] or {{}} in YAML, quote it")
    letters = "".join(operands)
    if not arrow:
        output = "".join(sorted(axis for axis in letters if letters.count(axis) == 1))
    for part in (*operands, output):
        if repeated := next((axis for axis in part if part.count(axis) > 1), None):
            raise refusal(f"{repeated} is twice in {quoted(part)}. Give each axis its own letter")
    if unknown := next((axis for axis in output if axis not in letters), None):
        raise refusal(f"the output has {unknown}, which neither operand has. Check its letters")
    if twin := next((axis for axis in letters if axis.swapcase() in letters), None):
        raise refusal(f"{twin} and {twin.swapcase()} would be one knob. Rename one of them")
    if not 0 < len({*letters}) <= MAX_AXES:
        raise refusal(f"it must have from 1 to {MAX_AXES} axes")
    return Spec(*map(str.lower, (*operands, output)))


def split_specs(text: str) -> list[str]:
    """Specs that are joined by commas, though each has a comma of its own."""
    specs = re.findall(r"(.+?->[^,]*|.+)(?:,|$)", text.strip())
    return [spec.strip() for spec in specs]


def parse_pad(text: str, spec: Spec) -> str:
    """To `none`, `tile`, or a multiple for each of the spec's axes, as in `6x16x1`."""
    word = text.strip().lower()
    if word in (NO_PAD, TILE_PAD):
        return word
    named = re.findall(r"([a-z])\s*[:=]?\s*(-?\d{1,9})", word)
    if re.fullmatch(r"([a-z]\s*[:=]?\s*-?\d{1,9}[\s,]*)+", word):
        if axis := next((axis for axis, _ in named if axis not in spec.axes), None):
            raise ValueError(f"{spec} has no axis {axis}. Its axes are {', '.join(spec.axes)}")
        if len(dict(named)) < len(named):
            raise ValueError(f"{quoted(text)} names an axis twice. Give it one multiple")
        multiples = [int(dict(named).get(axis, 1)) for axis in spec.axes]
    elif re.fullmatch(r"-?\d{1,9}(\s*[x,\s]\s*-?\d{1,9})*", word):
        multiples = [int(digits) for digits in re.findall(r"-?\d+", word)]
    else:
        raise ValueError(f"cannot read {quoted(text)}. Write {_pad_forms(spec)}")

    if outside := [n for n in multiples if not 1 <= n <= MAX_PAD]:
        raise ValueError(
            f"each multiple must be from 1, which pads nothing, to {MAX_PAD}, not {outside[0]}"
        )
    if len(multiples) != len(spec.axes):
        count = plural(len(multiples), "multiple")
        raise ValueError(
            f"{quoted(text)} gives {count}, and {spec} has {len(spec.axes)} axes. "
            f"Write {_pad_forms(spec)}"
        )
    return "x".join(map(str, multiples)) if max(multiples) > 1 else NO_PAD


def _pad_forms(spec: Spec) -> str:
    return (
        f"{'x'.join('8' * len(spec.axes))} for {', '.join(spec.axes)}; or {spec.axes[0]}8 for one "
        f"axis; or {TILE_PAD}; or {NO_PAD}"
    )
