"""Features as gauges, in text that both Prometheus's text-file collector and OpenMetrics read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from extractors.base.display import printable
from extractors.model import catalog
from extractors.model.fingerprint import Fingerprint

_WARNINGS = "Warnings about the recording. perfprint extract prints them"


def text_of(fingerprints: Sequence[Fingerprint]) -> str:
    """The whole file. Parts and points get separate gauges, so that no sum counts twice."""
    families: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for whole in fingerprints:
        labels = {"workload": whole.name, "hardware": whole.hardware}
        members = [("", whole, labels)]
        for kind, inner in (("part", whole.parts.values()), ("point", whole.points)):
            members += [(f"{kind}_", member, labels | {kind: member.name}) for member in inner]
        for prefix, member, member_labels in members:
            # A dashboard would show a doubtful value like any other, so it is left out.
            for name, feature in member.unmarked.items():
                spec = catalog.features()[name]
                family = families[prefix + name, f"{spec.description} ({spec.unit})"]
                family[_spelt(member_labels | {"source": feature.source})] = feature.value
        families["warnings", _WARNINGS][_spelt(labels)] = len(whole.warnings)
    lines = []
    for (name, description), samples in families.items():
        lines.append(f"# HELP perfprint_{name} {description.replace(chr(34), '')}.")
        lines.append(f"# TYPE perfprint_{name} gauge")
        lines += (f"perfprint_{name}{{{spelt}}} {value!r}" for spelt, value in samples.items())
    return "\n".join([*lines, "# EOF\n"])


def _spelt(labels: Mapping[str, str]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    return ",".join(f'{key}="{printable(text).translate(escapes)}"' for key, text in labels.items())
