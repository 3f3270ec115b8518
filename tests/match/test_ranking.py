import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extractors import Fingerprint, compare
from extractors.match.ranking import rank
from extractors.model.fingerprint import with_busy_cpus

rates, shares = st.floats(0, 15), st.floats(0, 1)
FEATURES = {"ipc": rates, "llc_mpki": rates, "l1d_mpki": rates, "llc_miss_ratio": shares}
profiles = st.fixed_dictionaries(FEATURES)


def named(name="x", cores=None, hardware="", **features):
    return with_busy_cpus(Fingerprint(name=name, features=features, hardware=hardware), cores)


def match(subject, reference):
    return compare(subject, reference).matches[0]


def test_distance_is_the_weighted_rms_of_gaps_in_tolerances():
    target = named(ipc={"value": 1, "weight": 3}, llc_miss_ratio={"value": 0.5, "tolerance": 0.02})
    found = match(named(ipc=1.21, llc_miss_ratio=0.58), target)
    assert found.distance == pytest.approx(math.sqrt((3 * 2**2 + 4**2) / 4))
    assert list(found.features) == ["llc_miss_ratio", "ipc"]
    assert found.features["ipc"].error == pytest.approx(0.21)


def test_nothing_counts_inside_a_range_and_the_gap_starts_at_its_edge():
    assert match(named(ipc=0.79), named(ipc=[0.6, 0.8])).distance == 0
    assert match(named(ipc=0.88), named(ipc=[0.6, 0.8])).distance == pytest.approx(1)


def test_a_measured_spread_is_not_a_range():
    measured = named(ipc={"value": 1, "low": 0.2, "median": 1, "high": 3})
    assert not match(named(ipc=2), measured).passes


def test_noise_near_zero_is_no_gap():
    found = match(named(llc_mpki=0.01), named(llc_mpki=0))
    assert (found.distance, found.features["llc_mpki"].error) == (0, None)


@given(profiles, profiles)
def test_distance_is_symmetric_and_zero_to_itself(first, second):
    a, b = named(**first), named(**second)
    assert match(a, a).distance == 0
    assert match(a, b).distance == pytest.approx(match(b, a).distance)


@given(profiles, profiles, profiles)
def test_triangle_inequality(first, second, third):
    a, b, c = named(**first), named(**second), named(**third)
    assert match(a, c).distance <= match(a, b).distance + match(b, c).distance + 1e-9


@given(profiles, profiles, st.sampled_from(list(FEATURES)))
def test_lacking_a_feature_never_improves_a_rank(subject, reference, dropped):
    lacking = named("lacking", **{name: v for name, v in subject.items() if name != dropped})
    ranked = rank([lacking, named("whole", **subject)], [named(**reference)]).matches
    assert [each.subject.name for each in ranked] == ["whole", "lacking"]


def test_ties_share_a_rank():
    subjects = [named(ipc=1.1), named(ipc=3), named(ipc=1 / 1.1)]
    ranked = rank(subjects, [named(ipc=1)]).matches
    assert [(each.rank, each.tied) for each in ranked] == [(1, True), (1, True), (3, False)]


def test_a_partial_match_names_what_it_rests_on():
    found = match(named(ipc=1), named(ipc=1, l1d_mpki=2, l1i_mpki=3))
    assert (found.partial, found.coverage, found.passes) == (True, 1 / 3, False)
    assert "rests on ipc alone" in found.warnings[0]


def test_a_socket_meets_two_threads_through_per_core_traffic():
    found = match(named(cores=2, dram_gbps=4), named(cores=64, dram_gbps=128))
    assert (found.distance, list(found.features)) == (0, ["dram_gbps_per_core"])


def test_total_traffic_alone_is_compared_with_a_warning_until_cores_are_given():
    subject, socket = named(cores=2, dram_gbps=4), named(dram_gbps=128)
    assert "scopes may differ" in match(subject, socket).warnings[0]
    assert compare(subject, socket, cores=64).matches[0].distance == 0


def test_unlike_definitions_sources_and_hardware_are_warned_of():
    def counted(definition):
        return {"value": 1, "source": "counted", "definition": definition}

    ours = named(hardware="A", llc_mpki=counted("LLC-load-misses"), ipc=counted(""))
    theirs = named(hardware="B", llc_mpki=counted("cache-misses"), ipc=1)
    said = " ".join(match(ours, theirs).warnings)
    assert "The subject's is A, and the reference's is B" in said
    assert "LLC-load-misses, and in the reference as cache-misses" in said
    assert "Sources differ for ipc: counted, against published" in said


def test_marked_values_stay_out_and_it_is_said():
    doubtful = named(ipc=1, llc_mpki={"value": 9, "flag": "assumed", "note": "whose?"})
    found = match(named(ipc=1, llc_mpki=1), doubtful)
    assert list(found.features) == ["ipc"]
    assert (
        "reference's llc_mpki was not compared. It is marked assumed: whose?" in found.warnings[0]
    )


def test_results_as_a_dataframe():
    frame = compare(named(ipc=1.5), named(ipc=1, l1d_mpki=2)).to_frame().set_index("feature")
    assert frame.loc["ipc", "error"] == 0.5
    assert math.isnan(frame.loc["l1d_mpki", "value"])
