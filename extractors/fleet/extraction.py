"""Traces reduced on a cluster's workers, or here if no scheduler is given."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from extractors.analysis import job
from extractors.analysis.job import Batch, Reduce, Reduced
from extractors.analysis.options import ExtractOptions
from extractors.base.arguments import refuse_unused
from extractors.base.caller import argument


def reduce_all(options: ExtractOptions, keeps_intervals: bool = False) -> Reduced:
    if options.scheduler is None:
        return job.reduce_all(options, keeps_intervals)
    when = f"with {argument('scheduler')}, whose workers do the reading"
    refuse_unused(when, **options.changed("jobs"))
    return job.reduce_all(options, keeps_intervals, partial(_on_cluster, options.scheduler))


def _on_cluster(address: str, reduce: Reduce, paths: list[Path]) -> Iterator[Batch]:
    from extractors.fleet.dask_cluster import connect  # asyncio is slow to import

    with connect(address) as cluster:
        absolute = [path.absolute() for path in paths]
        yield from cluster.map(reduce, job.batches(absolute, len(cluster.workers)))
