"""Shortens Ray's long error reports to the one line that names the cause."""

import re

_EXCEPTION_LINE = re.compile(r"^[\w.]*(?:Error|Exception): .*", re.MULTILINE)


def cause_in(report: str) -> str:
    """Extract the last exception from a remote traceback, or else say what became of the process."""
    report = re.sub(r"\x1b\[\d+m|^Failure # .*", "", report).strip()
    if "running low on memory" in report:
        return "its node ran out of memory"
    if lines := _EXCEPTION_LINE.findall(report):
        return lines[-1][:300].rstrip(". ")
    if "node has died" in report or "node was terminated" in report:
        return "its node is gone"
    if "worker process has died" in report:
        return "its process died"
    return report.partition("\n")[0][:300].rstrip(". ")
