"""Real programs with seeded inputs, for the benchmarks that simulate or clone them."""

import random
import shutil
import sys
from pathlib import Path

from benchmarks import common

_DICTIONARY = """
import random
table = {n * 7919 % 1000003: str(n) for n in range(150_000)}
keys = list(table)
random.Random(0).shuffle(keys)
print(sum(len(table[key]) for key in keys))
"""
_QUERIES = """
create table t(k, v);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 25000)
insert into t select i * 7919 % 100003, printf('%0200d', i) from n;
create index by_k on t(k);
select count(*), sum(length(b.v)) from t a join t b on b.k = a.k * 3 % 100003;
"""
_PORT = "26379"
_REDIS_KEYS = 100_000
REDIS_REQUESTS = 300_000


def programs(folder: Path) -> dict[str, list[str]]:
    """Their inputs are written to `folder`, where they must run."""
    rng = random.Random(0)
    words = [f"{rng.getrandbits(40):x}" for _ in range(20_000)]
    for name, lines in (("lines", 100_000), ("text", 9_000), ("prose", 25_000)):
        (folder / name).write_text(
            "".join(f"{' '.join(rng.choices(words, k=4))}\n" for _ in range(lines))
        )
    functions = (
        f"int f{n}(int *a, int n) {{ int s = {n}; "
        f"while (n--) s += a[n] > {n} ? a[n] * s : n; return s; }}\n"
        for n in range(40)
    )
    (folder / "unit.c").write_text("".join(functions))
    lookups = (f"select length(v) from t where k = {n * 7919 % 100003};\n" for n in range(3000))
    (folder / "queries.sql").write_text(_QUERIES + "".join(lookups))
    cc1 = common.output_of(["gcc", "-print-prog-name=cc1"]).strip()
    found = {
        "sort": ["sort", "--parallel=1", "-S", "64M", "-o", "sorted", "lines"],
        "xz": ["xz", "-6", "-k", "-f", "-T1", "text"],
        "zstd": ["zstd", "-12", "-q", "-f", "--single-thread", "--no-asyncio", "prose"],
        "sqlite3": ["sqlite3", ":memory:", ".output rows", ".read queries.sql"],
        "cc1": [cc1, "-quiet", "-O2", "unit.c", "-o", "unit.s"],
        "python": [sys.executable, "-S", "-c", _DICTIONARY],
    }
    if stockfish := shutil.which("stockfish") or shutil.which("stockfish", path="/usr/games"):
        found["stockfish"] = [stockfish, "bench", "16", "1", "6"]
    return found


def redis(fills: int = 1) -> list[str]:
    """The arguments of `record` for Redis, filled and then read."""
    client = f"redis-benchmark -p {_PORT} -q -P 16 -d 100 -r {_REDIS_KEYS}"
    return [
        *("--prepare", f"{client} -t set -n {5 * fills * _REDIS_KEYS}"),
        *("--load", f"{client} -t get -n {REDIS_REQUESTS}", "--requests", str(REDIS_REQUESTS)),
        *("--", "redis-server", "--port", _PORT, "--bind", "127.0.0.1", "--save", ""),
    ]
