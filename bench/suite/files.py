"""The parts that run file workloads: on every filesystem in turn, and with and without splits."""

import contextlib
from collections.abc import Iterable, Iterator

from .report import DISTRIBUTED, STREAMS, SYNCING
from .run import Run
from .target import Target
from .workloads import UNITS, WITH_GOALS, make_sources

# What has no goal is measured in the first round only.
WITHOUT_GOALS = {"encrypted": UNITS, "3-copies": UNITS, "128k-ahead": STREAMS,
                 "remounted": ("small-copy", "small-read", "list")}
# So is a distributed peer that stays under this share of the best one, in every workload.
OUTCLASSED_SHARE = 0.6

# Region sizes in KiB that make each copy split many times.
SPLITTING_KIB = {"small": 1024, "image": 32768}
SPLIT_ROUNDS_FACTOR = 3  # a difference of 5% needs more samples than one of 50%


@contextlib.contextmanager
def started(names: list[str], run: Run) -> Iterator[list[Target]]:
    sources = run.scratch / "sources"
    if not sources.exists():
        make_sources(sources, run.scale)
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(contextlib.closing(Target(name, run.scratch, sources, run.scale)))
                   for name in names]
        for target in targets:
            target.ask("begin")  # waits for it, so that no start-up overlaps a measurement
        yield targets


def is_outclassed(name: str, run: Run) -> bool:
    def first(workload: str, side: str) -> float:
        return run.samples[workload].get(side, [None])[0] or 0

    return name in DISTRIBUTED and name not in SYNCING and all(
        first(workload, name) < OUTCLASSED_SHARE * max(first(workload, peer) for peer in DISTRIBUTED)
        for workload in WITH_GOALS)


def workloads_for(name: str, round_number: int, run: Run) -> Iterable[str]:
    if round_number == 0:
        return WITHOUT_GOALS.get(name, UNITS)
    return [] if name in WITHOUT_GOALS or is_outclassed(name, run) else WITH_GOALS


def measure_files(run: Run) -> None:
    with started(run.targets, run) as targets:
        for number in range(run.rounds):
            first = number * len(targets) // run.rounds
            for target in targets[first:] + targets[:first]:
                target.ask("begin")
                for workload in workloads_for(target.name, number, run):
                    run.record(workload, target.name, target.ask("run", workload))
        for target in targets:
            if WITHOUT_GOALS.get(target.name, UNITS) is UNITS:
                run.record("memory-files", target.name, target.ask("memory"))


def measure_splits(run: Run) -> None:
    with started(["embedded"], run) as (target,):
        for number in range(run.rounds * SPLIT_ROUNDS_FACTOR):
            for tree, kib in SPLITTING_KIB.items():
                sides = [("splitting", f"{round(kib * run.scale)}K", True), ("whole", "1T", False)]
                for side, size, splits in sides[::-1] if number % 2 else sides:
                    rate, regions = target.ask("copy_into_regions", tree, size, splits) or (None, None)
                    run.record(f"splits-{tree}", side, rate)
                    run.record(f"regions-{tree}", side, regions)
