"""What a user types, against a real `ray up` of examples/own-machines.yaml. Run it through hosts.sh."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import yaml

CHECKOUT = Path(__file__).parents[3]
ON_THE_CLUSTER = "Running on the cluster 'raysearch' of cluster.yaml (head 192.0.2.10)."
TABLE = "it's $(my) table.csv"
SPACE = "contrastive: {augmentations: [JR, MM], corruption_rate: [0.4], width: 16}"
CC18 = "python -m raysearch cc18 --data-dir tables --datasets credit-g --space space.yaml --splits 1 --max-steps 2"
SELECT = f"python -m raysearch select {shlex.quote(TABLE)} --space space.yaml --searcher exhaustive --max-steps 2"

WHAT_IS_INSTALLED = """
import ray

def installed():
    import importlib.metadata, pathlib, socket, raysearch
    names = [path.name for path in pathlib.Path(raysearch.__file__).parent.glob("*_later.py")]
    versions = (pathlib.Path.home() / "raysearch-deploy/built/versions.txt").read_text().split()
    pinned = "pinned" if f"numpy=={importlib.metadata.version('numpy')}" in versions else "unpinned"
    return f"{socket.gethostname()} {importlib.metadata.version('raysearch')} {names} {pinned}"

ray.init(address="auto")
print(installed(), ray.get(ray.remote(installed).remote(), timeout=60), sep="\\n")
"""


def type_in(command: str, *, status: int = 0, on_line: Callable[[str], object] = len, quiet: bool = False) -> str:
    print(f"\n$ {command}", flush=True)
    printed = ""
    with subprocess.Popen(
        shlex.split(command), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout:
            printed += line
            print("" if quiet else line, end="", flush=True)
            on_line(line)
    assert process.returncode == status, f"exit status {process.returncode}, not {status}\n{printed if quiet else ''}"
    return printed


def set_network(state: str) -> None:
    print(f"[the laptop's network goes {state}]", flush=True)
    subprocess.run(["ip", "link", "set", "eth0", state], check=True)


def prepare_checkout() -> None:
    assert socket.gethostname() == "laptop" and os.getppid() == 1, "`ray up` kills by name: run this through hosts.sh"
    os.chdir(Path.home())
    shutil.copytree(CHECKOUT / "raysearch", "checkout/raysearch", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "constraints.txt", ".python-version", "README.md"):
        shutil.copy(CHECKOUT / name, "checkout")
    shutil.copytree(CHECKOUT / "deploy", "checkout/deploy")
    os.chdir("checkout")
    Path("raysearch/removed_later.py").touch()

    config = yaml.safe_load((CHECKOUT / "examples" / "own-machines.yaml").read_text())
    config["auth"] = {"ssh_user": "root", "ssh_private_key": "/run/key"}
    # No package index is in reach, so each host's environment sees this one's packages, and pip finds all it needs.
    site = f"~/raysearch-venv/lib/python{sysconfig.get_python_version()}/site-packages"
    config["setup_commands"] = [
        f"{sys.executable} -m venv --without-pip ~/raysearch-venv",
        f"echo {sysconfig.get_path('purelib')} > {site}/shared.pth",
        f"sed '1c#!/run/host/home/raysearch-venv/bin/python' {shutil.which('ray')} > ~/raysearch-venv/bin/ray",
        "chmod +x ~/raysearch-venv/bin/ray",
    ]
    # With no CPU on the head, every model is proof of the worker.
    small = " --object-store-memory=200000000"
    config["head_start_ray_commands"][-1] += (
        f" --num-cpus=0 --node-ip-address=192.0.2.10 --include-dashboard=false{small}"
    )
    config["worker_start_ray_commands"][-1] += f" --num-cpus=1 --node-ip-address=192.0.2.11{small}"
    Path("cluster.yaml").write_text(yaml.safe_dump(config))

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6)), columns=list("abcdef"))
    Path("tables").mkdir()
    frame.assign(target=np.where(frame.a > 0, "good", "bad")).to_parquet("tables/credit-g.parquet")
    frame.assign(**{"row; `id`": range(200)}).to_csv(TABLE, index=False)
    Path("space.yaml").write_text(SPACE)


def launch() -> None:
    type_in("ray up --yes cluster.yaml", quiet=True)
    for _ in range(30):
        if "/1.0 CPU" in type_in("ray exec cluster.yaml 'ray status || true'", quiet=True):
            return
        time.sleep(5)
    raise AssertionError("the worker never joined")


def mlflow_runs() -> set[str]:
    return {run.info.run_id for run in mlflow.search_runs(search_all_experiments=True, output_format="list")}


def study_survives_a_cut_connection() -> None:
    printed = type_in(CC18, status=1, on_line=lambda line: "Running on the Ray cluster" in line and set_network("down"))
    assert printed.splitlines()[0] == ON_THE_CLUSTER and "lost the connection" in printed
    assert "does not answer" in type_in(CC18, status=1)
    set_network("up")
    assert "Attached" in type_in(CC18)
    results = pd.read_parquet("runs/cc18/results.parquet")
    assert len(results) > 2 and "failed" not in set(results.status)
    assert Path("runs/cc18/report.html").exists()
    logged = mlflow_runs()
    assert len(logged) >= len(results)
    print(f"[{len(results)} models and {len(logged)} MLflow runs are on the laptop]")


def another_search_is_refused_with_the_heads_exit_status() -> None:
    before = {path: path.read_bytes() for path in Path("runs/cc18").rglob("*") if path.is_file()}
    assert "runs/cc18 holds a different search" in type_in(f"{SELECT} -o runs/cc18", status=2)
    assert {path: path.read_bytes() for path in Path("runs/cc18").rglob("*") if path.is_file()} == before


def a_second_ray_up_replaces_the_code_on_every_node() -> None:
    Path("raysearch/removed_later.py").rename("raysearch/added_later.py")
    project = Path("pyproject.toml")
    project.write_text(re.sub(r"(?m)^version = .*", 'version = "99.0"', project.read_text()))
    launch()
    Path("ask.py").write_text(WHAT_IS_INSTALLED)
    printed = type_in("ray submit cluster.yaml ask.py", quiet=True)
    for host in ("head", "worker"):
        assert f"{host} 99.0 ['added_later.py'] pinned" in printed, printed
    print("[head and worker have the new wheel, and the same versions]")


def the_pick_comes_home() -> None:
    type_in(f"{SELECT} --id 'row; `id`'")
    type_in(f"python -m raysearch embed runs/select {shlex.quote(TABLE)} -o z.parquet")
    assert list(pd.read_parquet("z.parquet")["row; `id`"].astype(int)) == list(range(200))


def an_early_ray_down_keeps_the_finished_models() -> None:
    Path("long.yaml").write_text(SPACE.replace("width: 16", "width: [8, 12, 16, 20, 24, 28]"))
    command = SELECT.replace("space.yaml", "long.yaml").replace("--max-steps 2", "--max-steps 300 -o runs/long")
    command += " --id 'row; `id`'"
    journal = Path("runs/long/journal.jsonl")
    with subprocess.Popen(shlex.split(command), stdin=subprocess.DEVNULL) as attached:
        while not journal.exists():
            assert attached.poll() is None, "the run ended before any of its journal came home"
            time.sleep(0.1)
        # `ray down` leaves one's own machines as they are, where a cloud deletes the disk.
        set_network("down")
    assert attached.returncode == 1 and not Path("runs/long/selection.json").exists()
    set_network("up")
    type_in("ray down --yes cluster.yaml", quiet=True)
    printed = type_in(f"{command} --no-mlflow")
    assert printed.startswith("Running on this machine") and re.search(r"Continuing: [1-9]\d* models", printed)


def a_finished_run_needs_no_cluster() -> None:
    logged = mlflow_runs()
    printed = type_in(f"{SELECT} --id 'row; `id`'")
    assert printed.startswith("Running on this machine") and "Continuing: 2 models" in printed
    assert mlflow_runs() == logged


if __name__ == "__main__":
    prepare_checkout()
    launch()
    study_survives_a_cut_connection()
    another_search_is_refused_with_the_heads_exit_status()
    a_second_ray_up_replaces_the_code_on_every_node()
    the_pick_comes_home()
    an_early_ray_down_keeps_the_finished_models()
    a_finished_run_needs_no_cluster()
    print("\nThe cluster did all that was asked of it.")
