import subprocess
import sys


def test_the_package_and_its_session_do_not_import_ray():
    """Ray reads its variables on import, and the session must set them first."""
    code = "import sys; from raysearch.tune import ray_session; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
