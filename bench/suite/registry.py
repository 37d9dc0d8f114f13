"""The part on import, search and growth. One store takes a tenth of the records, and then the rest."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from . import catalog
from .fts5 import Fts5
from .run import Run
from .target import REGIONFS, peak_mib
from .workloads import expect, make_sources

RECORDS = 1_000_000
PROBES = 2000
FTS5_SLOW_QUERIES = 10  # in each round, of the kinds for which it sorts a large part of all records
UNRANKED_QUERIES = 10  # they must end before the daemon starts a re-rank of its own
HUNG_SECONDS = 1800


def regionfs(*arguments: Any) -> None:
    subprocess.run(["timeout", str(HUNG_SECONDS), REGIONFS, *arguments], stdout=subprocess.DEVNULL, check=True)


def seconds_of(action: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def milliseconds_of_each(action: Callable[..., object], arguments: Any) -> list[float]:
    return [1000 * seconds_of(action, argument) for argument in arguments]


class Store:
    def __init__(self, run: Run) -> None:
        self.run, self.path, self.root = run, run.scratch / "registry-store", run.scratch / "registry-mnt"
        self.records = 0
        self.root.mkdir()
        self.mount()
        (self.root / "registry/weights/default").write_text("credibility = 1\n")

    def mount(self) -> None:
        regionfs("mount", self.path, self.root)
        self.pid = self.stats()["pid"]

    def unmount(self) -> None:
        self.run.record("memory-registry", "embedded", peak_mib(self.pid))
        regionfs("unmount", self.root)

    def remount(self) -> None:
        """Empties the daemon's caches."""
        self.unmount()
        self.mount()
        self.settle()

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def settle(self, quiet_seconds: int = 1) -> None:
        """Waits for the compactions that a load or a mount has set off."""
        for _ in range(HUNG_SECONDS // quiet_seconds):
            before = self.cpu_seconds()
            time.sleep(quiet_seconds)
            if self.cpu_seconds() - before < quiet_seconds / 20:
                return
        raise TimeoutError("the daemon does not come to rest")

    def stats(self) -> Any:
        return json.loads((self.root / ".regionfs/stats").read_text())

    def load(self, path: Path) -> None:
        regionfs("import", self.root, path, "--source", "bench")

    def search(self, words: Sequence[str]) -> list[str]:
        return os.listdir(f"{self.root}/search/{'+'.join(words)}")

    def identifiers(self, words: Sequence[str]) -> list[str]:
        directory = self.root / "search" / "+".join(words)
        return [(directory / name).readlink().name for name in sorted(os.listdir(directory))]

    def some_paths(self, dice: random.Random) -> list[str]:
        return [f"{self.root}/registry/description/bench/{catalog.identifier(number)}"
                for number in dice.sample(range(self.records), min(PROBES, self.records // 2))]


def probe(store: Store, run: Run, state: str, seed: int) -> None:
    """The kernel caches nothing of the registry, so each of these calls reaches the daemon."""
    dice = random.Random(seed)
    for row, times in [
        ("stat", milliseconds_of_each(os.stat, store.some_paths(dice))),
        ("open", milliseconds_of_each(lambda path: os.close(os.open(path, os.O_RDONLY)), store.some_paths(dice))),
        ("search", milliseconds_of_each(store.search, catalog.queries(seed)["common"])),
    ]:
        run.record(f"growth-{row}", state, statistics.median(times))


def measure_at_rest(store: Store, run: Run, state: str) -> None:
    store.settle(3)  # a store flushes its deletions only after two idle seconds
    for number in range(run.rounds):
        store.unmount()
        run.record("growth-mount", state, 1000 * seconds_of(store.mount))
        store.settle()
        probe(store, run, state, number)


def measure_searches(store: Store, fts5: Fts5, run: Run) -> None:
    for number in range(run.rounds):
        store.remount()
        for kind, queries in catalog.queries(number).items():
            times = milliseconds_of_each(store.search, queries)
            run.record(f"search-{kind}", "embedded", statistics.median(times))
            run.record(f"search-{kind}-p99", "embedded", statistics.quantiles(times, n=100)[98])
            answers: dict[Sequence[str], list[str]] = {}
            asked = queries[:FTS5_SLOW_QUERIES] if kind in ("common", "pair") else queries
            times = milliseconds_of_each(lambda words: answers.update({words: fts5.search(words)}), asked)
            run.record(f"search-{kind}", "fts5", statistics.median(times))
            for words in asked[:FTS5_SLOW_QUERIES]:
                expect(store.identifiers(words) == answers[words], f"FTS5 has other results for {words}")


@contextlib.contextmanager
def writer(script: str, *arguments: Any) -> Iterator[None]:
    """Runs `script` again and again, with the number of the turn in $turn."""
    loop = f"trap 'stop=1' TERM; turn=0; until [ $stop ]; do turn=$((turn + 1)); {script} || exit; done"
    process = subprocess.Popen(["sh", "-c", loop, "writer", *arguments], stdout=subprocess.DEVNULL)
    try:
        time.sleep(0.3)
        yield
    finally:
        process.terminate()
        expect(process.wait() == 0, "the writer failed")


def measure_under_load(store: Store, run: Run, more_records: Path) -> None:
    sources = run.scratch / "sources"
    if not sources.exists():
        make_sources(sources, run.scale)
    column = store.root / "bench/data"
    column.mkdir(parents=True)
    for number in range(run.rounds):
        store.remount()
        with writer('cp -r "$1" "$2-$turn"', sources / "small", column / str(number)):
            probe(store, run, "copying", number)
    for number in range(run.rounds):
        store.remount()
        with writer('"$1" import "$2" "$3" --source "$4-$turn"', REGIONFS, store.root, more_records, str(number)):
            probe(store, run, "importing", number)


def measure_registry(run: Run) -> None:
    total = round(RECORDS * run.scale)
    path = run.scratch / "records.jsonl"
    seconds = {"embedded": 0.0, "fts5": 0.0}
    store = Store(run)
    try:
        with contextlib.closing(Fts5(run.scratch / "fts5.db")) as fts5:
            for state, count in ("tenth", total // 10), ("all", total):
                catalog.write(path, range(store.records, count))
                for name, load in ("fts5", fts5.load), ("embedded", store.load):
                    os.sync()
                    seconds[name] += seconds_of(load, path)
                store.records = count
                unranked = milliseconds_of_each(store.search, catalog.queries(0)["common"][:UNRANKED_QUERIES])
                reranking = seconds_of(regionfs, "rerank", store.root)
                expect(store.stats()["registry"]["records"] == count, "the registry lacks records")
                measure_at_rest(store, run, state)
            run.record("search-unranked", "embedded", statistics.median(unranked))
            run.record("rerank", "embedded", total / reranking)
            for name in seconds:
                run.record("import", name, total / seconds[name])
            fts5.optimize()
            measure_searches(store, fts5, run)
        catalog.write(path, range(total // 50))
        measure_under_load(store, run, path)
    finally:
        store.unmount()
