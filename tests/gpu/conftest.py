from pathlib import Path

import pytest

from tests.support import missing, needs


@pytest.fixture(autouse=True)
def _opencl():
    needs("cc")
    if not (Path("/usr/include/CL/cl.h").exists() and list(Path("/etc/OpenCL/vendors").glob("*"))):
        missing("OpenCL (Debian: pocl-opencl-icd and ocl-icd-opencl-dev)")
