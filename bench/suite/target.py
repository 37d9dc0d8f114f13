"""A filesystem under test. It stays mounted for the whole run, with a process inside that takes orders."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

from .workloads import HUNG_SECONDS, Workloads, expect

BENCH = Path(__file__).resolve().parent.parent
REGIONFS = os.environ.get("REGIONFS", str(BENCH.parent / "build" / "regionfs"))
SPLIT_REGIONS_MIN = 4

# The programs that each peer needs.
PEERS: dict[str, list[str]] = {
    "native": [],
    "idle": [],
    "bindfs": ["bindfs"],
    "moosefs": ["mfsmaster", "mfschunkserver", "mfsmount"],
    "glusterfs": ["glusterd", "glusterfs"],
    "seaweedfs": ["weed"],
}

# The arguments and settings of regionfs-mount.
STORES: dict[str, tuple[str, dict[str, str]]] = {
    "embedded": ("embedded", {}),
    "encrypted": ("embedded", {"ENCRYPT": "1"}),
    "128k-ahead": ("embedded", {"AHEAD": "128"}),
    "remounted": ("embedded", {}),
    "cluster": ("cluster", {}),
    "3-copies": ("cluster", {"COPIES": "3"}),
}


def is_installed(name: str) -> bool:
    return all(shutil.which(program) for program in PEERS.get(name, []))


def peak_mib(pid: int | str) -> float:
    with open(f"/proc/{pid}/status") as status:
        return sum(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


class Target:
    def __init__(self, name: str, scratch: Path, sources: Path, scale: float) -> None:
        self.name = name
        kind, settings = STORES.get(name, (name, {}))
        wrapper = BENCH / ("regionfs-mount" if name in STORES else "peer-mount")
        self.process = subprocess.Popen(
            [wrapper, kind, scratch / name, "--", sys.executable, "-Bm", "suite.target", name, sources, str(scale)],
            cwd=BENCH, env=os.environ | settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def ask(self, *order: object) -> Any:
        """Calls a method of the Agent inside. Returns None if that failed; the cause has been printed."""
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(json.dumps(order).encode() + b"\n")
        except BrokenPipeError:
            return None
        return json.loads(self.process.stdout.readline() or "null")

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()


class Agent:
    def __init__(self, name: str, sources: str, scale: str) -> None:
        self.settings = Path(sources), float(scale), name != "idle"
        self.remounts = name == "remounted"

    def begin(self) -> bool:
        self.workloads = Workloads(Path(tempfile.mkdtemp(dir=os.environ["MNT"])), *self.settings)
        return True

    def run(self, workload: str) -> float:
        if self.remounts:
            root = os.environ["ROOT"]
            for command in ["unmount", root], ["mount", str(Path(root).with_name("store")), root]:
                subprocess.run(["timeout", str(HUNG_SECONDS), REGIONFS, *command], check=True)
        return self.workloads.run(workload)

    def copy_into_regions(self, tree: str, region_size: str, splits: bool) -> tuple[float, int]:
        """The rate of a copy into a new table, and how many regions that had when the clock stopped."""
        table = Path(os.environ["ROOT"], "regions")
        subprocess.run([REGIONFS, "table", "create", table, "--column", "data", "--region-size", region_size],
                       stdout=subprocess.DEVNULL, check=True)
        regions: list[object] = []
        workloads = Workloads(table / "data", *self.settings)
        workloads.after_copy = lambda: regions.extend(
            json.loads(subprocess.check_output([REGIONFS, "regions", table, "--json"])))
        rate = workloads.run(f"{tree}-copy")
        subprocess.run(["rm", "-r", table], check=True)
        least = max(2, SPLIT_REGIONS_MIN * workloads.scale)
        expect(len(regions) >= least if splits else len(regions) == 1, f"the table has {len(regions)} regions")
        return rate, len(regions)

    def memory(self) -> float:
        """The sum of the servers' peaks. Process 1 is the wrapper."""
        pids = [pid for pid in os.environ["DAEMONS"].split() if pid != "1" and Path("/proc", pid).exists()]
        return sum(map(peak_mib, pids))


def serve(agent: Agent) -> None:
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            answer = getattr(agent, method)(*arguments)
        except Exception:  # one failure must not cost the rest of a long run
            traceback.print_exc()
            answer = None
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve(Agent(*sys.argv[1:]))
