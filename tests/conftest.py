import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import hypothesis
import pytest

pytest.register_assert_rewrite("tests.support")

from extractors.analysis import extraction  # noqa: E402
from tests.support import ROOT, missing, needs, perfprint  # noqa: E402

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

# A background job ignores SIGINT, and nohup SIGHUP. So would every command that a test signals.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory, pytestconfig):
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base  # compile only once
    os.environ["PERFPRINT_CACHE"] = str(shared / "cache")
    # Object files are named for their source, compiler and flags, so later runs can reuse them.
    (shared / "cache").mkdir(exist_ok=True)
    with suppress(FileExistsError):
        (shared / "cache/objects").symlink_to(pytestconfig.cache.mkdir("objects"))
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    os.environ["PYTHONPATH"] = str(ROOT)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def recordings():
    folder = os.environ.get("PERFPRINT_TRACES", "")
    if not (Path(folder) / "expected.yaml").is_file():
        missing("real recordings: set PERFPRINT_TRACES to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def arm64():
    """Debian's arm64 kernel and libpfm4."""
    folder = Path(os.environ.get("PERFPRINT_ARM64", ""))
    if not list(folder.glob("boot/vmlinuz-*")):
        missing("an arm64 kernel: run .ci/fetch-arm64 DIR, and set PERFPRINT_ARM64=DIR")
    return folder


@pytest.fixture
def compiler():
    needs("cc")


@pytest.fixture(scope="session")
def two_runs(tmp_path_factory):
    """The same small sweep of this host twice: an L1 point and a DRAM point of two kernels."""
    needs("cc")
    folders = [tmp_path_factory.mktemp("run") for _ in range(2)]
    sweep = ("--kernel", "read,chase", "--set", "size=L1/4,DRAM", "--counters", "none")
    printed = [perfprint("sweep", *sweep, "-o", each, "--json").json for each in folders]
    return folders, printed


@pytest.fixture
def extract_text(tmp_path):
    def extract(content, **options):
        path = tmp_path / "trace.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return extraction.load(path, extraction.Options(**options)).fingerprint

    return extract


@pytest.fixture(scope="session")
def built_program(tmp_path_factory):
    """Compiles one of tests/programs, once."""
    needs("cc")
    folder = tmp_path_factory.mktemp("programs")

    def build(name):
        if not (folder / name).exists():
            source = ROOT / "tests/programs" / f"{name}.c"
            flags = ["-O2", "-static", "-pthread", "-Wall", "-Werror"]
            subprocess.run(["cc", *flags, source, "-o", folder / name], check=True)
        return str(folder / name)

    return build
