import gc
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor, wait

from extractors.base import formulas


def test_two_threads_parse_formulas_at_once():
    """As a cluster's workers do. Each garbage collection lets the other thread in mid-parse."""
    numbers, others = itertools.count(), []
    thresholds, own_thread = gc.get_threshold(), threading.get_ident()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # starts the thread

        def let_in(phase, _):
            if phase == "start" and threading.get_ident() == own_thread and len(others) < 20:
                others.append(pool.submit(formulas.parse, f"other + {next(numbers)}"))
                wait(others[-1:], timeout=0.02)

        gc.collect(0)
        gc.callbacks.append(let_in)
        gc.set_threshold(30)
        try:
            own = formulas.parse(" + ".join(["threaded"] * 60))
        finally:
            gc.set_threshold(*thresholds)
            gc.callbacks.remove(let_in)
    assert set(own.names) == {"threaded"}
    assert all(set(each.result().names) == {"other"} for each in others)
