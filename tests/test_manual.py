"""Every command in the README and the guides runs, and says what it is shown to say.

PERFPRINT_TEST_REPRINT=1 runs them at full length, and puts their output in the pages.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.features.modelled import CURVES, store_run
from tests.support import ROOT, needs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs/guides").glob("*.md"))]
REPRINT = os.environ.get("PERFPRINT_TEST_REPRINT")
# A command, with its continued lines, and then the output that is shown.
STEP = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
BIN = Path(sys.executable).parent


def as_run(command):
    if command.startswith("make test"):  # which is what is running
        return f"make -n -C {ROOT} test | grep -q pytest"
    quicker = "" if REPRINT else "--repeats 1"
    if command.startswith("make sweep"):
        return f"make -s -f {ROOT}/Makefile -o .venv/.has-base BIN={BIN} sweep ARGS='{quicker}'"
    return command.replace("perfprint sweep ", f"perfprint sweep {quicker} ")


def words(text):
    return set(re.findall(r"\b[A-Za-z_]{3,}\b", text))


def excerpt(printed, like):
    """As many of its first paragraphs as `like` has."""
    paragraphs, wanted = printed.strip("\n").split("\n\n"), like.count("\n\n") + 1
    return "\n\n".join(paragraphs[:wanted]) + ("\n...\n" if paragraphs[wanted:] else "\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_of_a_page_run_and_print_what_it_shows(page):
    needs("cc", "make", "valgrind")
    Path("examples").symlink_to(ROOT / "examples")
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "COLUMNS": "80"}
    text = page.read_text()
    steps = [*STEP.finditer(text)]
    assert steps
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        command, shown = step.groups()
        if command == "echo $?":
            continue
        done = subprocess.run(
            ["sh", "-c", as_run(command)], capture_output=True, text=True, env=env, timeout=600
        )
        status = int(following[2]) if following and following[1] == "echo $?" else 0
        assert done.returncode == status, f"{command}\n{done.stderr}"
        if (swept := re.match(r"perfprint sweep host -o (\S+)", command)) and not REPRINT:
            # On a busy machine that sweep gives no host, so later steps get a modelled one.
            shutil.rmtree(swept[1])
            store_run(Path(swept[1]), CURVES, {"kernel": "read", "knobs": {"threads": 2}})
        if shown and REPRINT:
            text = text.replace(step[0], f"$ {command}\n{excerpt(done.stdout, shown)}")
            page.write_text(text)
        elif shown:
            # Another host has other numbers and names, and may get another verdict.
            shared = words(shown) & words(done.stdout)
            assert len(shared) >= len(words(shown)) / 2, f"{command}\n{done.stdout}"


def test_the_python_guide_shows_the_script_that_it_runs():
    script = (ROOT / "examples/cache_sizes.py").read_text()
    assert f"```python\n{script}```" in (ROOT / "docs/guides/python.md").read_text()


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]), ids=lambda page: page.stem
)
def test_every_link_leads_to_a_file_and_heading_that_exist(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
