"""What the benchmarks share: their data folder, a stopwatch, and the line that reports a figure."""

import os
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def data_set(name: str) -> Path:
    if "DIVREC_DATA" not in os.environ:
        raise SystemExit(f"Set DIVREC_DATA to a folder that holds {name}")
    return Path(os.environ["DIVREC_DATA"], name).resolve()


def seconds(call: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str = "VmRSS") -> float:
    """`VmHWM` is the peak."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def median_micros(call: Callable[[Any], Any], arguments: Iterable[Any]) -> float:
    return 1e6 * statistics.median(seconds(call, argument) for argument in arguments)


def show(measure: str, measured: str, target: str = "", met: bool | None = None) -> None:
    verdict = {True: "met", False: "MISSED", None: ""}[None if met is None else bool(met)]
    print(f"{measure:<58}{measured:<40}{target:<26}{verdict}".rstrip(), flush=True)
