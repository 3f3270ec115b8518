"""Commands print exactly what is in tests/stored/printed, given results that a release stored.

After a deliberate change, run this file with PERFPRINT_TEST_REPRINT=1, and read the diff.
"""

import json
import os
import re

import pytest

from tests.support import ROOT, perfprint

RESULTS, PRINTED = ROOT / "tests/stored/6423767", ROOT / "tests/stored/printed"
COMMANDS = [
    "match sweep --against record",
    "match sweep --top 5",
    "match fit --against service.yaml --check",
    "match fleet --against sweep --top 3",
    "match recorded-fleet --against record",
    "match traces --against pooled.yaml",
    "match traces/web.csv --against traces/db.csv --phases --cores 2",
    "report sweep",
    "report sweep --kernel chase --against record",
    "report record sweep",
    "report fit",
    "report own-fit",
    "report fleet --against pooled.yaml",
    "report traces/web.csv traces/db.csv --per ki",
    "report pooled.yaml --against traces",
    "report ../format1/einsum",
    "extract record",
    "extract sampled",
    "extract recorded-fleet",
    "extract traces",
    "extract traces --each",
    "extract traces/web.csv --steady --to 11s",
    "list",
    "list features",
    "list gpu_kernels",
    "list meta-feed-grace",
]


def to_ten_digits(text):
    """The last digits of a logarithm depend on the C library."""
    return json.loads(text, parse_float=lambda digits: float(f"{float(digits):.10g}"))


@pytest.mark.parametrize("form", ["txt", "json"])
@pytest.mark.parametrize("command", COMMANDS)
def test_output_is_exactly_as_stored(command, form, monkeypatch):
    monkeypatch.chdir(RESULTS)
    result = perfprint(*command.split(), *(["--json"] if form == "json" else []))
    if form == "json":
        found = {"status": result.status, "stderr": result.err, "stdout": to_ten_digits(result.out)}
        text = json.dumps(found) + "\n"
    else:
        text = f"{result.out}--- stderr\n{result.err}--- status {result.status}\n"
    path = PRINTED / f"{'-'.join(re.findall(r'[a-z0-9_]+', command))}.{form}"
    if os.environ.get("PERFPRINT_TEST_REPRINT"):
        path.write_text(text, encoding="utf-8")
    expected = path.read_text(encoding="utf-8")
    if form == "json":  # laid out, for a diff that can be read
        text, expected = (json.dumps(json.loads(each), indent=1) for each in (text, expected))
    assert text.splitlines() == expected.splitlines()
