"""Measures one part of docs/speed.md. Run it from the checkout, on an idle machine."""

import argparse
from pathlib import Path

import joblib
import torch

from benchmarks.speed import accuracy, agreement, column, commands, host_calls, scale, search, steps, study
from benchmarks.speed.setting import Setting

SECTIONS = {
    section.__name__: section
    for section in (
        steps.contrastive,
        steps.stab,
        host_calls.host,
        search.search,
        search.default,
        search.operators,
        study.cc18,
        commands.embed,
        commands.startup,
        scale.scale,
        accuracy.precision,
        agreement.agreement,
        column.gpu,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description=__doc__,
        epilog="\n".join(f"{name:12} {section.__doc__}" for name, section in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("section", choices=SECTIONS)
    parser.add_argument("--device", choices=["cpu", "cuda"], help="by default cuda for `gpu`, and otherwise cpu")
    parser.add_argument("--data-dir", type=Path, help="read real tables from NAME.parquet here, not from OpenML")
    parser.add_argument("--compiled", action="store_true", help="also time steps under torch.compile")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="PART", help="of `gpu`, `search`, `precision` or `scale`"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the first table in `precision`")
    parser.add_argument("--max-steps", type=int, metavar="N", help="for `select` in `scale`")
    parser.add_argument("--work-dir", type=Path, help="where `scale` keeps its tables and runs for a later call")
    parser.add_argument("--tiny", action="store_true", help="only show that the code runs; the figures mean nothing")
    options = vars(parser.parse_args())
    section = options.pop("section")
    device = torch.device(options.pop("device") or ("cuda" if section == "gpu" else "cpu"))
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU here. `--device cpu --tiny` runs the same code without one.")

    hardware = f"{joblib.cpu_count()} cores of {torch.cpu.get_capabilities().get('cpu_name')}"
    card = f", {torch.cuda.get_device_name()}" if device.type == "cuda" else ""
    print(f"{section}: {hardware}{card}, torch {torch.__version__}", flush=True)
    SECTIONS[section](Setting(device, **options))


if __name__ == "__main__":
    main()
