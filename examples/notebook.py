"""From a trace to a fit to a report, in Python alone. Each `# %%` starts a notebook cell.

python examples/notebook.py prod.csv
"""

import sys
from pathlib import Path

import perfprint

# %% A production trace, less its warm-up.
trace = sys.argv[1]
prod = perfprint.extract(trace, steady=True)
print(prod)

# %% How near a plain stride sweep comes to it.
sweep = perfprint.run_sweep(
    kernel="stride", knobs={"size": "16MiB", "work": [0, 400]}, llc_size="2MiB"
)
print(perfprint.compare(sweep, prod).to_frame()[["subject", "feature", "value", "target"]])

# %% A proxy with the same cache misses and DRAM traffic.
fitted = ["llc_mpki", "dram_read_fraction"]
fit = perfprint.tune_to(prod, features=fitted, llc_size="2MiB", output="fit")
print(fit)

# %% Replay it, here or on the host that you are trying, and check it against production.
replayed = perfprint.replay(fit, duration="100ms")
print("Matches production:", perfprint.compare(replayed, prod, features=fitted).passes)

# %% One page to attach to the decision.
report = perfprint.build_report(fit)
Path("fit.html").write_text(report.to_html(), encoding="utf-8")
