"""The side of package peers that every peer's script shares.

Reads one request a line, as JSON, and answers each with the median nanoseconds of a run.
The first line written is the peer's version.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    model: str
    data_set: Path
    threads: int
    answer: bool


class Prepared(NamedTuple):
    median: Callable[[float], int]  # the nanoseconds of a run, measured for so many seconds
    deviation: float = 0


def timing(run: Callable[[], object], deviation: float = 0) -> Prepared:
    """Prepares a peer that Python calls itself."""
    return Prepared(lambda seconds: median_ns(run, seconds), deviation)


def median_ns(run: Callable[[], object], seconds: float) -> int:
    warm = time.perf_counter() + seconds / 10
    while time.perf_counter() < warm:
        run()
    samples: list[int] = []
    end = time.perf_counter() + seconds
    while len(samples) < 5 or time.perf_counter() < end:
        before = time.perf_counter_ns()
        run()
        samples.append(time.perf_counter_ns() - before)
    return int(statistics.median(samples))


def serve(version: str, prepare: Callable[[Job], Prepared]) -> None:
    print(json.dumps(version), flush=True)
    current, prepared = None, None
    for line in sys.stdin:
        request = json.loads(line)
        job = Job(request["Model"], Path(request["DataSet"]), request["Threads"], request["Answer"])
        answer: dict[str, float | str]
        try:
            if prepared is None or job != current:
                prepared = None  # frees the last model before the next is loaded
                current, prepared = job, prepare(job)
            answer = {"Median": prepared.median(request["Seconds"]), "Deviation": prepared.deviation}
        except Exception as error:  # noqa: BLE001 - the command reports it.
            answer = {"Error": str(error)}
        print(json.dumps(answer), flush=True)
