"""Why something cannot be had or done. Code looks at a reason's code, and people at its words."""

from collections.abc import Iterable, Mapping

ASIDE = "aside"  # the code of a warning that is worth knowing, but makes no figure wrong


class Reason(str):
    """It is its own sentence, so it is printed and stored as one. A stored one has no code."""

    code: str
    what: str
    remedy: str
    alternative: str  # a second remedy
    advice: str  # both

    def __new__(cls, code: str, what: str, remedy: str = "", alternative: str = "") -> "Reason":
        advice = ", or ".join(filter(None, [remedy, alternative]))
        reason = super().__new__(cls, f"{what}. {advice}" if advice else what)
        reason.code, reason.what, reason.remedy = code, what, remedy
        reason.alternative, reason.advice = alternative, advice
        return reason

    def __reduce__(self) -> tuple[type["Reason"], tuple[str, ...]]:
        return Reason, (self.code, self.what, self.remedy, self.alternative)

    @staticmethod
    def of(sentence: str) -> "Reason":
        return sentence if isinstance(sentence, Reason) else Reason("", sentence)

    def saying(self, what: str) -> "Reason":
        """The same cause and remedy, described in other words."""
        return Reason(self.code, what, self.remedy, self.alternative)


def names_by_reason(reasons: Mapping[str, str]) -> dict[str, str]:
    """For each distinct reason, a list of the names that have it."""
    names: dict[str, list[str]] = {}
    for name, why in reasons.items():
        names.setdefault(why, []).append(name)
    return {why: ", ".join(alike) for why, alike in names.items()}


def has_code(sentence: str, code: str) -> bool:
    return Reason.of(sentence).code == code


def by_weight(warnings: Iterable[str]) -> list[str]:
    """Each once, with the asides last."""
    return sorted(dict.fromkeys(warnings), key=lambda warning: has_code(warning, ASIDE))
