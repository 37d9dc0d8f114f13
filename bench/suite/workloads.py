"""The file workloads. Each returns a rate, after checking the data that it wrote or read."""

import json
import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MIB = 1 << 20
JOBS = Path(__file__).resolve().parent.parent / "jobs"
BIG_BYTES, PART_BYTES, IMAGE_BYTES = 512 * MIB, 32 * MIB, 8 * MIB
SMALL_FILES, IMAGES = 5000, 32
LIMIT_SECONDS = 2  # a slow filesystem is stopped here, and scores the rate that it has reached
HUNG_SECONDS = 120

UNITS = {
    "seq-write": "MiB/s",
    "seq-read": "MiB/s",
    "rand-read-4k": "ops/s",
    "rand-write-4k": "ops/s",
    "fsync-4k": "ops/s",
    "small-copy": "files/s",
    "small-read": "files/s",
    "list": "files/s",
    "small-delete": "files/s",
    "image-copy": "MiB/s",
    "image-read": "MiB/s",
    "parallel-write": "MiB/s",
    "parallel-read": "MiB/s",
}
WITH_GOALS = [name for name in UNITS if not name.startswith("parallel")]


class WrongResult(Exception):
    pass


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise WrongResult(complaint)


def make_sources(directory: Path, scale: float) -> None:
    """Writes the two trees that are copied. Their bytes are random, so compression gains nothing."""
    dice = random.Random(1)
    sizes = {
        f"small/sub-{n // 40:03}/ses-{n // 20 % 2}/{('anat', 'func')[n // 10 % 2]}/run-{n % 10}.json":
        dice.randint(1024, 8192)
        for n in range(round(SMALL_FILES * scale))
    }
    sizes |= {f"image/sub-{n:02}.nii.gz": IMAGE_BYTES for n in range(max(2, round(IMAGES * scale)))}
    for name, size in sizes.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(dice.randbytes(size))


def sizes_in(tree: Path) -> dict[str, int]:
    return {str(path.relative_to(tree)): path.stat().st_size for path in tree.rglob("*") if path.is_file()}


def drop_caches(*programs: str) -> None:
    """Reads `programs` in again afterwards, so that loading them is not timed."""
    os.sync()
    Path("/proc/sys/vm/drop_caches").write_text("3")
    for program in ("timeout", "stdbuf", *programs):
        subprocess.run([program, "--version"], stdout=subprocess.DEVNULL, check=True)


def timed(command: list[str | Path], directory: Path, limit: float = LIMIT_SECONDS,
          **options: Any) -> tuple[float, list[str], bool]:
    """Returns the seconds that a command took, its lines, and whether it finished within `limit`."""
    with open(os.memfd_create("output"), "w+") as output:  # a pipe's reader would compete for the CPUs
        start = time.perf_counter()
        done = subprocess.run(["timeout", f"-k{HUNG_SECONDS}", str(limit), *command], cwd=directory,
                              stdout=output, **options)
        seconds = time.perf_counter() - start
        expect(done.returncode in (0, 124), f"{command[0]} failed")
        output.seek(0)
        return seconds, output.read().split("\n")[:-1], done.returncode == 0


def checksums(directory: Path, names: Iterable[str], limit: float) -> tuple[float, dict[str, str]]:
    """Returns the seconds that cksum took, and its line for each file that it reached."""
    seconds, lines, _ = timed(["xargs", "stdbuf", "-oL", "cksum"], directory, limit,
                              input="\n".join(names).encode())
    return seconds, {line.split(" ", 2)[2]: line for line in lines}


class Workloads:
    """Works in `directory`. Each workload uses the files of those before it in UNITS."""

    def __init__(self, directory: Path, sources: Path, scale: float, keeps_data: bool) -> None:
        self.directory, self.sources, self.scale, self.keeps_data = directory, sources, scale, keeps_data
        self.big_bytes = self.scaled(BIG_BYTES)
        self.copied: dict[str, dict[str, int]] = {}
        self.after_copy = lambda: None  # called as soon as a copy's clock has stopped

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale / MIB)) * MIB

    def run(self, name: str) -> float:
        os.sync()  # or earlier write-back would count against this one
        return getattr(self, name.replace("-", "_"))()

    # Through fio

    def fio(self, job: str, **changes: object) -> tuple[int, float]:
        """Returns the bytes moved, and the seconds that it took."""
        text = (JOBS / f"{job}.fio").read_text() + "".join(f"{k}={v}\n" for k, v in changes.items())
        _, lines, finished = timed(["fio", "--output-format=json", "-"], self.directory, HUNG_SECONDS,
                                   input=text.encode())
        expect(finished, "fio hung")
        result = json.loads("\n".join(lines))["jobs"][0]
        side = max(result["read"], result["write"], key=lambda side: side["io_bytes"])
        return side["io_bytes"], side["runtime"] / 1000

    def verify(self, job: str, **changes: object) -> None:
        if self.keeps_data:
            self.fio(job, **{"rw": "read", "do_verify": 1, "end_fsync": 0, "fsync": 0} | changes)

    def seq_write(self) -> float:
        self.big_bytes, seconds = self.fio("seq-write", size=self.scaled(BIG_BYTES), runtime=LIMIT_SECONDS)
        expect((self.directory / "big").stat().st_size == self.big_bytes, "the file has the wrong size")
        return self.big_bytes / MIB / seconds

    def seq_read(self) -> float:
        drop_caches()
        size, seconds = self.fio("seq-read", size=self.big_bytes, runtime=LIMIT_SECONDS)
        self.verify("seq-write", size=self.big_bytes)
        return size / MIB / seconds

    def rand_read_4k(self) -> float:
        drop_caches()
        size, seconds = self.fio("rand-read-4k", size=self.big_bytes)
        self.verify("rand-read-4k", rw="randread", verify="crc32c", size=self.big_bytes, io_size=MIB)
        return size / 4096 / seconds

    def rand_write_4k(self) -> float:
        drop_caches()
        size, seconds = self.fio("rand-write-4k", size=self.big_bytes)
        # The seed gives the same offsets again. A lost write would show the checksum of seq-write.
        self.verify("rand-write-4k", rw="randread", size=self.big_bytes, io_size=min(size, 4 * MIB))
        (self.directory / "big").unlink()
        return size / 4096 / seconds

    def fsync_4k(self) -> float:
        size, seconds = self.fio("fsync-4k")
        expect((self.directory / "log").stat().st_size == size, "the file has the wrong size")
        self.verify("fsync-4k", size=size)
        (self.directory / "log").unlink()
        return size / 4096 / seconds

    def parallel_write(self) -> float:
        size, seconds = self.fio("parallel-write", size=self.scaled(PART_BYTES))
        return size / MIB / seconds

    def parallel_read(self) -> float:
        drop_caches()
        size, seconds = self.fio("parallel-read", size=self.scaled(PART_BYTES))
        self.verify("parallel-write", size=self.scaled(PART_BYTES))
        for part in self.directory.glob("part-*"):
            part.unlink()
        return size / MIB / seconds

    # Through cp, cksum, find and rm

    def copy(self, tree: str, limit: float, sync: bool) -> float:
        """Returns the seconds that it took. `copied[tree]` gets the size of each file that is whole."""
        wanted = sizes_in(self.sources / tree)
        checksums(self.sources / tree, wanted, HUNG_SECONDS)  # brings the source into the page cache
        seconds, _, finished = timed(["cp", "-r", self.sources / tree, tree], self.directory, limit)
        if sync:
            seconds += timed(["sync", *wanted], self.directory / tree, HUNG_SECONDS)[0]
        self.after_copy()
        copied = sizes_in(self.directory / tree)
        partial = [name for name, size in copied.items() if size != wanted[name]]
        expect(copied == wanted if finished else len(partial) <= 1, "the copy differs from its source")
        for name in partial:
            (self.directory / tree / name).unlink()
            del copied[name]
        self.copied[tree] = copied
        return seconds

    def read(self, tree: str) -> tuple[float, set[str]]:
        """Returns the seconds that it took, and the names read. The reader is what checks the bytes."""
        names = sorted(self.copied[tree])
        _, wanted = checksums(self.sources / tree, names, HUNG_SECONDS)
        drop_caches("xargs", "cksum")
        seconds, found = checksums(self.directory / tree, names, LIMIT_SECONDS)
        expect(found.items() <= wanted.items() or not self.keeps_data, "a file differs from its source")
        return seconds, set(found)

    def small_copy(self) -> float:
        seconds = self.copy("small", LIMIT_SECONDS, sync=False)
        return len(self.copied["small"]) / seconds

    def small_read(self) -> float:
        seconds, names = self.read("small")
        return len(names) / seconds

    def list(self) -> float:
        wanted = {f"{size} {name}" for name, size in self.copied["small"].items()}
        drop_caches("find")
        seconds, lines, finished = timed(["stdbuf", "-oL", "find", "small", "-type", "f", "-printf", r"%s %P\n"],
                                         self.directory)
        expect(set(lines) == wanted if finished else set(lines) <= wanted, "the listing is wrong")
        return len(lines) / seconds

    def small_delete(self) -> float:
        seconds, _, finished = timed(["rm", "-r", "small"], self.directory)
        expect(not finished or not (self.directory / "small").exists(), "the tree is still there")
        left = len(sizes_in(self.directory / "small"))
        if left:
            shutil.rmtree(self.directory / "small")
        return (len(self.copied["small"]) - left) / seconds

    def image_copy(self) -> float:
        seconds = self.copy("image", HUNG_SECONDS, sync=True)
        return sum(self.copied["image"].values()) / MIB / seconds

    def image_read(self) -> float:
        seconds, names = self.read("image")
        shutil.rmtree(self.directory / "image")
        return len(names) * IMAGE_BYTES / MIB / seconds
