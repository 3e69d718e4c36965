"""Runs a page's `sh` and `python` blocks that follow a line `<!-- checked -->`, in order and in one new folder."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

MARK = r"^<!-- checked -->[ \t]*\n"
BLOCK = re.compile(MARK + r"\s*```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def run(page):
    text = page.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    if not blocks or len(blocks) != len(re.findall(MARK, text, re.MULTILINE)):
        sys.exit(f"{page} needs at least one `<!-- checked -->`, and an sh or python block after each.")
    # A newcomer has no cluster and no MLflow server. The folder's path is short, since Ray's sockets go there.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "MLFLOW_"))}
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = inherited | {"PATH": path, "TMPDIR": folder, "RAY_worker_niceness": "0"}
        for block in blocks:
            place = f"{page}:{len(text[: block.start(2)].splitlines()) + 1}"
            print(f"== {place}", flush=True)
            done = subprocess.run([*RUNNERS[block[1]], block[2]], cwd=folder, env=environment, stdin=subprocess.DEVNULL)
            if done.returncode:
                sys.exit(f"{place}: the example ended with status {done.returncode}.")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        run(Path(name))
