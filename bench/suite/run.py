"""One run of the benchmark: its settings, and the samples that it has taken."""

import argparse
import os
import platform
import re
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from . import report, target


class Run:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.rounds, self.scale, self.scratch = options.rounds, options.scale, scratch
        self.targets = [name for name in options.targets if target.is_installed(name)]
        self.samples: report.Samples = {}
        self.failed, self.start = False, time.monotonic()

    def record(self, row: str, side: str, value: float | None) -> None:
        """None stands for a failure."""
        self.samples.setdefault(row, {}).setdefault(side, []).append(value)
        self.failed |= value is None
        shown = "FAILED" if value is None else report.number(value)
        print(f"{time.monotonic() - self.start:4.0f} s  {side:10} {row:20} {shown:>9}", file=sys.stderr)

    def describe(self) -> str:
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        disk = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", self.scratch], text=True).strip()
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        return (f"Medians of {self.rounds} rounds{'' if self.scale == 1 else f' at {self.scale} of the full size'}, "
                f"on {len(os.sched_getaffinity(0))} cores ({processor[1] if processor else platform.machine()}) "
                f"with {memory:.0f} GiB, Linux {platform.release().split('-')[0]}, {disk} "
                f"and SQLite {sqlite3.sqlite_version}.")
