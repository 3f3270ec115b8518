"""A user's own kernel gets the whole harness."""

import shutil
from pathlib import Path

import pytest

import extractors
from extractors.base.errors import InputError
from extractors.kernels import config, expansion
from tests.support import ROOT, model_host, needs, needs_cpus, perfprint, values

EXAMPLE = ROOT / "examples/kernels/hash_probe.c"
QUICK = ("--counters", "none", "--repeats", 2)
pytestmark = pytest.mark.usefixtures("compiler")


def own_kernel(*changes, knobs=None, name="my kernels, v2/hash probe.c"):
    """The example, under a name of its own."""
    path, text = Path(name), EXAMPLE.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.with_suffix(".yaml").write_text(knobs or EXAMPLE.with_suffix(".yaml").read_text())
    return path


def at_start_of_run(code):
    return "    struct probe p = *", f"    {code}\n    struct probe p = *"


def test_the_example_misses_the_llc_only_when_its_table_is_larger():
    needs("valgrind")
    simulate = ("--counters", "simulate", "--llc-size", "16MiB", "--set", "size=256KiB,128MiB")
    swept = perfprint("sweep", "--kernel", own_kernel(), *simulate, "--json").json
    small, large = (values(point["features"]) for point in swept["points"])
    assert small["llc_mpki"] < 0.05
    # A random probe hits with the probability that its line is among the cached ones.
    misses_a_probe = large["llc_mpki"] * large["instructions_per_access"] / 1000
    assert misses_a_probe == pytest.approx(1 - 16 / 128, rel=0.02)
    assert small["throughput_gbps"] == pytest.approx(8 / small["ns_per_access"], rel=0.2)


def test_its_file_says_what_to_sweep_and_the_run_keeps_all_that_it_needs():
    needs_cpus(2)
    path = own_kernel(("#include <perfprint.h>", '#include "../lib/my.h"'))
    Path("lib").mkdir()
    Path("lib/my.h").write_text("#include <perfprint.h>\n")
    source = path.read_bytes()

    def interrupt(activity, done, planned):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extractors.run_sweep(
            kernel=path, knobs={"threads": 2}, counters="none", output="run", progress=interrupt
        )
    shutil.rmtree(path.parent)
    shutil.rmtree("lib")
    run = extractors.run_sweep(output="run", resume=True)
    assert [point.params["size"] >> 10 for point in run.points] == [256, 2048, 16384, 131072]
    assert {point.kernel for point in run.points} == {"hash probe"}
    assert (run.points[0].features["dram_gbps"].value, run.points[0].cores) == (0, 2)
    assert Path("run/kernels/hash probe", path).read_bytes() == source
    assert "hash probe size=2MiB" in extractors.build_report(run).to_html()


def test_a_trial_picks_its_fastest_variant():
    slow = "for (volatile uint64_t n = 0; is_slow && n < 200 * iterations; n++);"
    path = own_kernel(
        ("struct probe {", "static bool is_slow;\nstruct probe {"),
        ("    p->key =", '    is_slow = task_is(task, "way", "slow");\n    p->key ='),
        at_start_of_run(slow),
        knobs="knobs:\n  size: 64KiB\n  way: {words: [auto, slow, fast]}",
    )
    (point,) = perfprint("sweep", "--kernel", path, *QUICK, "--json").json["points"]
    assert point["params"]["way"] == "fast"
    assert "`reuse`" in point["missing"]["dram_gbps"]


def test_it_is_tuned_and_then_replayed_without_its_file():
    needs("valgrind")
    simulate = ("--counters", "simulate", "--llc-size", "1MiB")
    path = own_kernel(knobs="knobs: {size: 512KiB..8MiB}")
    hidden = extractors.run_sweep(
        kernel=path, knobs={"size": "2MiB"}, counters="simulate", llc_size="1MiB"
    )
    search = ("--target", hidden.path, "--features", "llc_mpki", "--evaluations", 11)
    fit = perfprint("tune", "--kernel", path, *search, *simulate, "-o", "fit", "--json").json
    assert (fit["converged"], fit["params"]) == (True, {"size": 2 << 20})
    shutil.rmtree(path.parent)
    replayed = extractors.replay("fit", duration="20ms", counters="simulate")
    assert extractors.compare(replayed, hidden, features=["llc_mpki"]).passes


def test_a_compile_error_is_the_compilers_own_at_the_users_line():
    path = own_kernel(("p.probes++;", "p.probez++;"))
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if "probez" in text)
    message = perfprint("sweep", "--kernel", path, *QUICK, "-o", "run").refusal()
    assert f"{path.absolute()}:{line}:" in message
    assert "probez" in message
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("__builtin_trap();", "crashed with signal"),
        ("for (volatile int on = 1; on;);", "still running after 5 s"),
        ("iterations--;", "checksum is wrong"),
    ],
)
def test_a_point_that_fails_is_named_and_finished_points_are_kept(fault, message):
    path = own_kernel(
        at_start_of_run(f"if (((struct probe *)state)->slots == 8192) {{ {fault} }}"),
        knobs="knobs: {size: 16KiB..64KiB}\ntimeout: 5s",
    )
    refusal = perfprint("sweep", "--kernel", path, *QUICK, "-o", "run").refusal(3)
    assert "hash probe size=64KiB: the kernel" in refusal
    assert message in refusal
    kept = extractors.load_run("run")
    assert [point.params["size"] >> 10 for point in kept.points] == [16, 32]
    assert not any("slices were measured" in text for p in kept.points for text in p.warnings)
    assert "Only 2 of 3 points ran" in kept.warnings[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (at_start_of_run("return;"), "iterations take no time"),
        ((", .pass = bytes / 64.0", ""), "declares no pass"),
        ((".bytes = 8", ".bytes = -8"), "negative or no number"),
        (
            ("task_memory(task, bytes)", "task_memory(task, bytes << 12)"),
            "more than the kernel's size knobs",
        ),
        (('"size"', '"table"'), "lacks table"),
        ((", .verify = verify", ""), "kernel is incomplete"),
        (("PERFPRINT_KERNEL", "//"), "declares no kernel"),
    ],
)
def test_mistakes_in_the_c_are_named(change, message):
    path = own_kernel(change, knobs="knobs: {size: 16KiB}")
    assert message in perfprint("sweep", "--kernel", path, *QUICK).refusal(3)


def test_what_it_prints_does_no_harm_and_a_built_ins_name_is_not_taken():
    chatter = ("    p->key =", '    __builtin_printf("%9000d", 1);\n    p->key =')
    path = own_kernel(chatter, knobs="knobs: {size: 16KiB}", name="read.c")
    points = perfprint(
        "sweep", "--kernel", f"{path},read", "--set", "size=16KiB", *QUICK, "--json"
    ).json["points"]
    assert [point["kernel"] for point in points] == ["read.c", "read"]


def planned(knobs):
    return expansion.expand(config.load(kernel=own_kernel(knobs=knobs)), model_host())


def test_a_knobs_type_follows_from_its_values():
    first, *_ = found = planned(
        "Knobs:\n  n: 1..4\n  load: [0.5, 1]\n  chunk: 4KiB\n  way: [left, right]\n  ordered: no\n"
        "  keys: {type: size, split: true, default: L2 / 2}\nconstraints: n < 4"
    )
    own = {"n": 1, "load": 0.5, "chunk": 4096, "way": "left", "ordered": False, "keys": 512 << 10}
    assert (len(found), first.footprint) == (2 * 2 * 2, 512 << 10)
    assert {name: first.params[name] for name in own} == own


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ("knobs:\n  seed: [1, 2]", r"probe.yaml:2: knobs.seed: the harness uses this name"),
        ("knobs:\n  n: {help: how many}", r"probe.yaml:2: .*give it values, or a default"),
        ("knobs:\n  way: [a b]", r"probe.yaml:2: .*neither a number nor one word"),
        ("knobs:\n  n: {defualt: 1}", r'probe.yaml:2: .*Did you mean "default"'),
        ("knobs:\n  n: {default: 1, description: x}", r"probe.yaml:2: .*unknown key.* help,"),
        ("knobs:\n  n: {values: [1, 9], most: 4}", r"probe.yaml:2: .*at most 4"),
        ("knobs:\n  n: 8..2", r"probe.yaml:2: .*must rise"),
        ("reuse: often", r"probe.yaml:1: reuse: "),
    ],
)
def test_mistakes_in_the_yaml_are_named_by_line(knobs, message):
    with pytest.raises(InputError, match=message):
        planned(knobs)


def test_a_stored_kernel_runs_from_its_knobs_however_its_file_spelt_them():
    """Earlier releases took other words for these, and a run holds the file as it was written."""
    knobs = "knobs: {size: {values: 16KiB..32KiB, help: The table}}"
    search = {"maximize": "throughput_gbps", "counters": "none", "evaluations": 3}
    fit = extractors.tune_to(kernel=own_kernel(knobs=knobs), output="fit", **search)
    manifest, older = Path("fit/manifest.json"), "knobs: {size: {choices: [16KiB], description: x}}"
    assert knobs in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(knobs, older))
    (point,) = extractors.replay("fit", duration="20ms", counters="none").points
    assert point.params["size"] == fit.params["size"]


def test_a_stored_kernel_cannot_write_outside_its_folder():
    run = extractors.run_sweep(kernel=own_kernel(knobs="knobs: {size: 16KiB}"), counters="none")
    manifest = run.path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"hash probe.c"', '"../../probe.c"'))
    assert "outside the kernel's folder" in perfprint("sweep", "--resume", "-o", run.path).refusal()
