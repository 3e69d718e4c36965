"""A quick stand-in for a training command: RUN TABLE STATUS [TEXT]. Adds a line to the journal, then waits if told."""

import json
import os
import sys
import time
from pathlib import Path

run, table, status = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
if status == 2:
    print(f"error: {table} does not suit {run}", file=sys.stderr)
    sys.exit(2)
run.mkdir(exist_ok=True)
if not (run / "run.json").exists():
    (run / "run.json").write_text(
        json.dumps({"command": "select", "id": "a", "tables": {}, "settings": {}, "scope": {}})
    )
with (run / "journal.jsonl").open("a") as journal:
    journal.write(table.read_text() + "\n")
print("read", table.name, *sys.argv[4:], "on", os.environ["RAY_ADDRESS"])
if timeout := os.environ.get("RAYSEARCH_OPENML_TIMEOUT"):
    print("timeout", timeout, os.environ.get("RAYSEARCH_OPENML_SERVER"))
for _ in range(3000):
    if not (Path.home() / "hold").exists():
        break
    time.sleep(0.02)
sys.exit(status)
