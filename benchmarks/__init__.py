"""Measures Closeout beside its baselines. Linux only."""

import statistics
import time
from collections.abc import Callable


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(*works: Callable[[], object], runs: int = 5) -> list[float]:
    """Interleaved, so that a slow moment of the machine hits them all alike."""
    return [
        statistics.median(times)
        for times in zip(*([seconds(work) for work in works] for _ in range(runs)), strict=True)
    ]


def show(what: str, measured: str, target: str = "", is_met: bool = False) -> None:
    print(f"| {what} | {measured} | {target or 'none'} | {target and ('met' if is_met else 'MISSED')} |", flush=True)
