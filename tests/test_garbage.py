import subprocess
import sys
from importlib.util import find_spec

import pytest


@pytest.mark.skipif(not find_spec("triton"), reason="this build of torch has no Triton")
def test_a_process_that_imported_triton_ends_in_silence():
    program = "from raysearch.garbage import collect_rarely; collect_rarely(); import triton"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""
