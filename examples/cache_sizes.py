"""What would a program miss in other caches, and what would a smaller one cost it?"""

import perfprint

app = perfprint.record_run(["./service"], counters="simulate", llc_size="8MiB")
for mebibytes in (2, 8, 32):
    misses = app.curves["llc_mpki"].at(mebibytes << 20)
    print(f"A cache of {mebibytes} MiB misses {misses:.1f} times per 1,000 instructions.")

found = perfprint.predict_speeds(app, "examples/large-cache.yaml", what_if={"llc": "8MiB"})
smaller = found.predictions[-1]
print(f"With 8 MiB in place of 96, its speed is {smaller.low:.2f} to {smaller.high:.2f}.")
