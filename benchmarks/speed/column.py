"""The whole GPU column in one command."""

import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

from benchmarks.speed.setting import Setting
from benchmarks.speed.timing import TARGET_MARK

# Seconds that each section may take, which keeps the whole under ten minutes.
LIMITS = {"agreement": 30, "contrastive": 60, "stab": 70, "default": 40, "search": 170, "cc18": 200}
# Sections that are named with --only may take this many times as long.
_PATIENCE = 10
_SECONDS_TO_STOP = 5


def gpu(setting: Setting) -> None:
    """Check CUDA against the CPU, then measure the whole GPU column, in under ten minutes."""
    options = ["--device", setting.device.type, "--compiled", *["--tiny"] * setting.tiny]
    options += ["--data-dir", str(setting.data_dir)] if setting.data_dir else []
    column = []
    for section in setting.only or LIMITS:
        # A process each, so that one's failure, or its hold on the card, does not touch the next.
        output, problem = _run([section, *options], LIMITS[section] * (_PATIENCE if setting.only else 1))
        print(output, flush=True)
        column += [line.removeprefix(TARGET_MARK) for line in output.splitlines() if line.startswith(TARGET_MARK)]
        column += [f"{section}: NOT MEASURED in full, as it {problem}"] if problem else []
    print(f"The column for {setting.device}:", *column, sep="\n  ")
    if any(word in line for line in column for word in ("NOT MEASURED", "FAILED")):
        raise SystemExit(1)


def _run(arguments: list[str], limit: float) -> tuple[str, str]:
    """The section's output, and what went wrong, if anything."""
    command = [sys.executable, "-u", "-m", "benchmarks.speed", *arguments]
    with tempfile.TemporaryFile("w+") as output, subprocess.Popen(command, stdout=output) as process:
        try:
            problem = f"ended with status {status}" if (status := process.wait(limit)) else ""
        except subprocess.TimeoutExpired:
            problem = f"ran past its {limit:g} s"
            # An interrupt lets it shut its Ray down.
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_STOP)
            process.kill()
        output.seek(0)
        return output.read(), problem
