"""Measures the time and peak memory of a command, and the throughput and latency of a function."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

S2S_HUB = Path(sys.executable).with_name("s2s-hub")


class CommandResult(NamedTuple):
    output: str
    seconds: float
    peak_mb: float
    cpu_seconds: float


def run_command(*command: object) -> CommandResult:
    start_time = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, encoding="utf-8") as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Command failed: {' '.join(map(str, command))}")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return CommandResult(output, time.perf_counter() - start_time, peak_mb, usage.ru_utime + usage.ru_stime)


def time_call(call: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start_time


def measure_speed(
    call: Callable[[list[Any]], object], inputs: list[Any], latency_samples: int = 100
) -> dict[str, float]:
    """Return the throughput over `inputs` and the median latency of one input, each the best of three passes."""
    total_seconds = min(time_call(call, inputs) for _ in range(3))
    latency = min(statistics.median(time_call(call, [value]) for value in inputs[:latency_samples]) for _ in range(3))
    return {"per_second": round(len(inputs) / total_seconds, 1), "one_ms": round(1000 * latency, 2)}
