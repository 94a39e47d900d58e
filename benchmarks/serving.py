"""Measures `s2s-hub serve` under concurrent clients on loopback, beside the pipeline's bulk rate.

Usage: python benchmarks/serving.py MODEL SENTENCES [--clients 64] [--seconds 60] [--int8]
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import s2s_hub


async def run_client(port: int, examples: list[tuple[str, str]], deadline: float) -> tuple[list[float], int]:
    """Send one input a request until `deadline`. Return the latencies, and the number of wrong responses.

    The client shares the cores with the server, so it uses a bare socket instead of an HTTP library.
    """
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    latencies, error_count = [], 0
    for source, expected in cycle(examples):
        if (start_time := time.perf_counter()) > deadline:
            break
        body = json.dumps({"inputs": [source]}).encode()
        writer.write(b"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        headers = await reader.readuntil(b"\r\n\r\n")
        response = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
        error_count += not headers.startswith(b"HTTP/1.1 200") or json.loads(response)[0]["output"] != expected
        latencies.append(time.perf_counter() - start_time)
    writer.close()
    return latencies, error_count


async def run_clients(
    port: int, examples: list[tuple[str, str]], client_count: int, seconds: float
) -> dict[str, float]:
    start_time = time.perf_counter()
    shards = [list(islice(examples, index, None, client_count)) for index in range(client_count)]
    results = await asyncio.gather(*(run_client(port, shard, start_time + seconds) for shard in shards))
    latencies = [latency for client_latencies, _ in results for latency in client_latencies]
    return {
        "requests": len(latencies),
        "errors": sum(error_count for _, error_count in results),
        "served_per_second": len(latencies) / (time.perf_counter() - start_time),
        "median_latency_ms": 1000 * statistics.median(latencies),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--int8", action="store_true")
    arguments = parser.parse_args()

    sources = arguments.sentences.read_text("utf-8").splitlines()
    pipe = s2s_hub.pipeline(arguments.model, int8=arguments.int8)
    examples, durations = list(zip(sources, pipe(sources), strict=True)), []
    for _ in range(3):
        start_time = time.perf_counter()
        pipe(sources)
        durations.append(time.perf_counter() - start_time)
    bulk_rate = len(sources) / statistics.median(durations)

    command = [sys.executable, "-m", "s2s_hub", "serve", arguments.model, "--port=0", *["--int8"] * arguments.int8]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            port = int(re.findall(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[0])
            result = asyncio.run(run_clients(port, examples, arguments.clients, arguments.seconds))
        finally:
            server.terminate()
    result |= {"bulk_per_second": bulk_rate, "ratio": result["served_per_second"] / bulk_rate}
    print(json.dumps({name: round(value, 2) for name, value in result.items()}))


if __name__ == "__main__":
    main()
