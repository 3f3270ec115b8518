"""Real recordings, read in place, against the answers that are kept beside them."""

import gzip
import random

import pytest
import yaml

import extractors
from extractors.base.errors import InputError
from extractors.model import catalog

RENAMED = {"app_gbps": "throughput_gbps"}
SPLITS = {"S0": "socket", "CPU0": "cpu", "A": "cgroup"}
FOLDERS = [
    "gbench",
    "likwid",
    "ncu",
    "pcm",
    "perf-csv",
    "perf-json",
    "perf-text",
    "perfspect",
    "rocprof",
    "toplev",
    "uprof",
]


def answers(recordings, folder):
    everything = yaml.safe_load((recordings / "expected.yaml").read_text())
    assert {name.partition("/")[0] for name in everything} == set(FOLDERS)
    return {name: answer for name, answer in everything.items() if name.startswith(f"{folder}/")}


def figure(fingerprint, name):
    feature = fingerprint.features.get(RENAMED.get(name, name))
    return (
        feature.value if feature else fingerprint.counts.get(name, getattr(fingerprint, name, None))
    )


def comparisons(result, expected):
    """Each is a label, our figure and the right one."""
    for name, answer in expected.items():
        if isinstance(answer, dict) and "value" in answer:
            yield name, figure(result, name), answer["value"]
        elif name in ("duration_s", "runs", "intervals", "kernels"):
            yield name, figure(result, name), answer
    for name, count in expected.get("counts", {}).items():
        yield name, result.counts.get(name), count
    parts = result.parts | {f"{point.name}_mean": point for point in result.points}
    for part, figures in expected.get("parts", {}).items():
        for name, answer in figures.items():
            yield f"{part} {name}", figure(parts[part], name), answer
    if "distinct_benchmarks" in expected:
        yield "points", len(result.points), expected["distinct_benchmarks"]


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_figure(recordings, folder):
    wrong, checked = [], 0
    for name, expected in answers(recordings, folder).items():
        by = SPLITS.get(next(iter(expected.get("parts", [""]))))
        result = extractors.extract(recordings / name, by=by)
        for label, ours, right in comparisons(result, expected):
            checked += 1
            close = (
                pytest.approx(right, abs=0.02)
                if "topdown_" in label
                else pytest.approx(right, rel=0.005)
            )
            wrong += [] if ours == close else [(name, label, ours, right)]
        wrong += [
            (name, key, "is reported")
            for key in expected.get("absent", ())
            if key in result.features
        ]
        for key, untrusted in expected.get("plain_sum_do_not_trust", {}).items():
            wrong += [(name, key, "is the plain sum")] * (
                figure(result, key) == pytest.approx(untrusted, rel=0.005)
            )
        accounted_for = (result.features.keys() | result.missing.keys()) - {"frequency_ghz"}
    assert accounted_for == {*catalog.expected_features()}
    print(f"{checked} figures")
    assert (wrong, checked > 0) == ([], True)


@pytest.mark.parametrize("folder", FOLDERS)
def test_saved_on_windows_and_compressed_reads_the_same(recordings, folder, extract_text):
    for path in (recordings / name for name in answers(recordings, folder)):
        if path.is_file():
            saved = path.read_text("utf-8-sig").replace("\n", "\r\n").encode("utf-8-sig")
            assert extract_text(gzip.compress(saved)).features == extractors.extract(path).features


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_final_newline_reads_the_same(recordings, folder, extract_text):
    for path in (recordings / name for name in answers(recordings, folder)):
        if path.is_file():
            pasted = extract_text(path.read_bytes().rstrip(b"\r\n"))
            assert pasted.features == extractors.extract(path).features, path.name


@pytest.mark.parametrize("folder", FOLDERS)
def test_damage_never_gives_a_traceback(recordings, folder, extract_text):
    rng, outcomes = random.Random(folder), []
    paths = [path for path in sorted((recordings / folder).rglob("*")) if path.is_file()]
    for _ in range(40):
        data = bytearray(rng.choice(paths).read_bytes())
        for _ in range(rng.choice([1, 5, 40])):
            at = rng.randrange(len(data) + 1)
            junk = rng.choice(
                [b"", b"\n", b",", b"-", b"0", b"9" * 400, b"nan", b"e999", b'"', b"|"]
            )
            data[at : at + rng.choice([0, 1, 9, 200, 5000])] = junk
        try:
            outcomes.append(extract_text(bytes(data)).save("fuzzed.yaml", overwrite=True))
        except InputError as error:
            assert "trace" in str(error)
    assert outcomes
