"""Writes counts as each of perf's layouts would, after tools/perf/util/stat-display.c."""

import json
from dataclasses import dataclass

LOCALES = {
    "C": ("", "."),
    "en_US": (",", "."),
    "de_DE": (".", ","),
    "fr_FR": ("\u202f", ","),
    "ru_RU": ("\u00a0", ","),
    "de_CH": ("\u2019", "."),
    "pasted": (" ", ","),
    "en_IN": (",", "."),
}
PLACES = {
    "": ["", ""],
    "cpu": ["CPU0", "CPU1"],
    "core": ["S0-D0-C0", "S0-D0-C1"],
    "die": ["S0-D0", "S1-D0"],
    "socket": ["S0", "S1"],
    "node": ["N0", "N1"],
    "cache": ["S0-D0-L3-ID0", "S0-D0-L3-ID1"],
    "thread": ["web server-41", "gc-2-42"],
    "cgroup": ["system.slice/web", "7"],
}
FORMS = ["text", "json", ",", ";", "\t", " ", "|", "::"]


@dataclass
class Layout:
    form: str = ","
    locale: str = "C"
    by: str = ""
    timed: bool = True
    repeated: bool = False

    def number(self, value, grouped=False):
        group, point = LOCALES[self.locale]
        whole, _, fraction = (f"{value:.2f}" if isinstance(value, float) else str(value)).partition(
            "."
        )
        parts = [whole]
        while grouped and len(parts[0]) > (
            width := 2 if self.locale == "en_IN" and parts[1:] else 3
        ):
            parts[:1] = parts[0][:-width], parts[0][-width:]
        return group.join(parts) + (point + fraction if fraction else "")

    def write(self, intervals):
        """Each interval is, for two places, a list of (event, unit, value). They last 0.5 s."""
        if not self.timed:
            intervals = [[_sum(interval[place] for interval in intervals) for place in (0, 1)]] * 1
        lines = []
        for index, places in enumerate(intervals, 1):
            for place, counts in zip(
                PLACES[self.by], places if self.by else [_sum(places)], strict=False
            ):
                lines += (self.line(index / 2, place, *count) for count in counts)
        if self.form == "text" and not self.timed:
            elapsed = f"1{LOCALES[self.locale][1]}500000000 seconds time elapsed"
            lines = [" Performance counter stats for 'system wide':", "", *lines, "", elapsed]
        return "\n".join(lines) + "\n"

    def line(self, time, place, event, unit, value):
        stamp = [f"{time:16.9f}"] * self.timed
        cgroup = [place] * (self.by == "cgroup")
        where = [place] * (self.by not in ("", "cgroup"))
        where += ["4"] * (self.by in ("core", "die", "socket", "node", "cache"))
        share, variance = self.number(50.0), self.number(1.25) + "%"
        if self.form == "json":
            fields = {"interval": time} if self.timed else {}
            fields |= {self.by: place.removeprefix("CPU")} if self.by else {}
            fields |= {"counter-value": self.number(float(value)), "unit": unit, "event": event}
            return (
                f'{json.dumps(fields)[:-1]}, "event-runtime" : 500000, "pcnt-running" : {share}}}'
            )
        if self.form == "text":
            count = f"{self.number(value, True):>18} {unit:<4} {event:<25}"
            tail = ["#", self.number(1.5), "M/sec", *[f"( +- {variance} )"] * self.repeated]
            return " ".join(
                [*stamp, "   ".join([*where, ""]), count, *cgroup, *tail, f"({share}%)"]
            )
        fields = [*stamp, *where, self.number(value), unit, event, *cgroup]
        return self.form.join([*fields, *[variance] * self.repeated, "500000", share, "", ""])


def _sum(lists):
    columns = zip(*lists, strict=True)
    return [(*same[0][:2], sum(count[2] for count in same)) for same in columns]
