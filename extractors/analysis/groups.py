"""Sums and percentiles for many groups of windows at once."""

from collections.abc import Sequence

import numpy as np

from extractors.model.trace import Floats, Indices, Mask


class WindowGroups:
    """One group, which is a whole recording, takes a quicker path in each method."""

    def __init__(self, owners: Indices, count: int) -> None:
        self.owners, self.count = owners, count  # for each window, its group

    def sum(self, values: Floats | Mask) -> Floats:
        if self.count == 1:
            total = np.count_nonzero(values) if values.dtype == bool else values.sum()
            return np.array([total], float)
        return np.bincount(self.owners, values, self.count).astype(float)

    def any(self, marks: Mask) -> Mask:
        """`marks` may have several columns."""
        if self.count == 1:
            return np.asarray(marks.any(axis=0))[None]
        is_marked = np.zeros((self.count, *marks.shape[1:]), bool)
        rows, *columns = np.nonzero(marks)
        is_marked[(self.owners[rows], *columns)] = True
        return is_marked

    def first(self, values: Floats) -> Floats:
        by_group = np.full(self.count, np.nan)
        present, firsts = np.unique(self.owners, return_index=True)
        by_group[present] = values[firsts]
        return by_group

    def percentiles(self, values: Floats, percents: Sequence[float]) -> Floats:
        """A row for each percent, as numpy interpolates them. What is not finite is left out."""
        owners = self.owners
        if not (is_known := np.isfinite(values)).all():
            owners, values = owners[is_known], values[is_known]
        if not len(values):
            return np.full((len(percents), self.count), np.nan)
        ordered = np.sort(values) if self.count == 1 else values[np.lexsort((values, owners))]
        sizes = (
            np.bincount(owners, minlength=self.count) if self.count > 1 else np.array([len(values)])
        )
        ranks = np.array(percents)[:, None] / 100 * (sizes - 1)
        below, firsts = np.floor(ranks).astype(np.intp), np.cumsum(sizes) - sizes
        low = ordered.take(firsts + below, mode="clip")
        high = ordered.take(firsts + np.minimum(below + 1, sizes - 1), mode="clip")
        return np.where(sizes, low + (ranks - below) * (high - low), np.nan)
