"""For bench/jobs-run: a job's time and memory, and the nibabel loop that it is compared with."""

import subprocess
import sys
import time
from pathlib import Path

import nibabel as nib
import numpy as np


def resident_bytes(pid: int) -> int:
    """Of a process and its descendants. Shared pages count once for each."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return pages * 4096 + sum(resident_bytes(int(child)) for child in children)


def watch(daemon: int, command: list[str]) -> None:
    """Prints the command's seconds, and the most MiB that it and the daemon had in any sample."""
    start, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        while job.poll() is None:
            peak = max(peak, resident_bytes(job.pid) + resident_bytes(daemon))
            time.sleep(0.02)
        if job.returncode:
            sys.exit(job.communicate()[1].decode())
    print(f"{time.monotonic() - start:.2f} {peak >> 20}")


def loop(result: str, paths: list[str]) -> None:
    """Prints the seconds of a plain mean, which must equal the job's result."""
    start = time.monotonic()
    first = nib.load(paths[0])
    total = np.zeros(first.shape, order="F")
    for path in paths:
        total += np.asanyarray(nib.load(path).dataobj)
    mean = (total / len(paths)).astype(np.float32)
    nib.save(nib.Nifti1Image(mean, first.affine), "mean.nii.gz")
    seconds = time.monotonic() - start
    if np.abs(nib.load(result).get_fdata() - mean).max() > 1e-4:
        sys.exit("the job's mean differs from nibabel's")
    print(f"{seconds:.2f}")


if sys.argv[1] == "watch":
    watch(int(sys.argv[2]), sys.argv[3:])
else:
    loop(sys.argv[2], sys.argv[3:])
