"""The columnar path against Python's own `float` and `csv`."""

import csv
import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from extractors.analysis.groups import WindowGroups
from extractors.readers import numbers
from extractors.readers.columns import Grid, TextBlock

NUMBERS = st.from_regex(r" {0,3}-?[0-9]{1,14}(\.[0-9]{1,12})?(e[0-9])?", fullmatch=True)
JUNK = st.text("0123456789 .,-eN/A", max_size=40)


@given(st.lists(NUMBERS | JUNK, min_size=1))
def test_a_number_is_what_it_would_be_if_read_alone(texts):
    block = TextBlock("".join(f"{text}\n" for text in texts).encode())
    expected = [numbers.cell(text) for text in texts]
    assert block.numbers(block.lines, ".", numbers.cell).tolist() == pytest.approx(
        expected, rel=1e-15, nan_ok=True
    )


@given(st.lists(st.integers(0, 10**15), min_size=1), st.sampled_from([",.", ".,", "\u202f,", "'."]))
def test_grouped_numbers_need_no_locale(counts, marks):
    swap = str.maketrans({",": marks[0], ".": marks[1]})
    texts = [text.translate(swap) for n in counts for text in (f"{n:,}", f"{n // 100:,}.25")]
    block = TextBlock("".join(f"{text:>20}\n" for text in texts).encode())
    expected = [value for n in counts for value in (n, n // 100 + 0.25)]
    assert block.numbers(block.lines, None, numbers.grouped).tolist() == expected


@given(st.lists(st.lists(st.text('ab,"1', max_size=5), min_size=3, max_size=3), min_size=1))
def test_cells_are_those_of_the_csv_module(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows := rows * 600)
    grid = Grid(text.getvalue().encode(), ",")
    for column in range(3):
        codes, texts = grid.texts(grid.cells(np.arange(len(rows)), column))
        assert [texts[code].replace('""', '"') for code in codes] == [row[column] for row in rows]


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1e9) | st.just(math.nan)), min_size=1))
def test_percentiles_of_groups_are_numpys(pairs):
    owners, values = np.array(pairs).T
    percentiles = WindowGroups(owners.astype(int), 4).percentiles(values, [5, 50, 95])
    for group in range(4):
        of_group = values[(owners == group) & ~np.isnan(values)]
        expected = np.percentile(of_group, [5, 50, 95]) if len(of_group) else [math.nan] * 3
        assert percentiles[:, group] == pytest.approx(expected, nan_ok=True)
