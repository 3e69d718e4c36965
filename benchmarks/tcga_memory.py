"""Peak memory of `raysearch tcga` on random numbers in the shape of the paper's table. Linux only.

python benchmarks/tcga_memory.py [further options of tcga]

The driver holds all five splits, as in a whole study. The space and the steps are cut, to keep it short.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from raysearch.studies.tcga.tasks import PAPER_SHAPE

COHORTS = {"LUAD": 507, "BRCA": 1051, "PAAD": 131, "PRAD": 498, "KIRC": 534}
# Marginal mixup draws a donor for every cell, and so holds the most.
SPACE = "contrastive: {augmentations: MM, corruption_rate: 0.8}"


def write_table(path: Path) -> None:
    values = np.random.default_rng(0).normal(8, 2, PAPER_SHAPE).round(2)
    genes = pd.DataFrame(values, columns=[f"gene{number}" for number in range(PAPER_SHAPE[1])])
    genes.assign(type=np.repeat(list(COHORTS), list(COHORTS.values()))).to_parquet(path)


def family_of(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from family_of(int(child))


def resident_bytes(pid: int) -> int:
    """A page that several processes share counts once in all."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return 1024 * int(line.split()[1])
    return 0


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "table.parquet"))
        Path(folder, "space.yaml").write_text(SPACE)
        options = ["tcga", "table.parquet", "--target", "type", "--space", "space.yaml", "--max-steps", "2", "--local"]
        command = subprocess.Popen([sys.executable, "-m", "raysearch", *options, *sys.argv[1:]], cwd=folder)
        peak: list[int] = []
        while command.poll() is None:
            peak = max(peak, [resident_bytes(pid) for pid in family_of(command.pid)], key=sum)
            time.sleep(0.5)
    largest = ", ".join(f"{each / 1e9:.2f}" for each in sorted(peak, reverse=True)[:4])
    print(f"Peak: {sum(peak) / 1e9:.2f} GB in {len(peak)} processes, of which the largest took {largest}.")
    sys.exit(command.returncode)


if __name__ == "__main__":
    main()
