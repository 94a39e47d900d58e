"""Times `s2s-hub demo` on loopback: start-up, one client, and sixteen concurrent clients."""

import argparse
import json
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gradio_client import Client

from measure import S2S_HUB

CLIENT_COUNT, REQUESTS_PER_CLIENT = 16, 10


def send_requests(client: Client, lines: list[str]) -> tuple[list[str], list[float]]:
    outputs, latencies = [], []
    for line in lines:
        start_time = time.perf_counter()
        outputs.append(client.predict(line, api_name="/predict"))
        latencies.append(time.perf_counter() - start_time)
    return outputs, latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file", type=Path, help="one input on each line")
    arguments = parser.parse_args()
    lines = arguments.file.read_text("utf-8").splitlines()[: CLIENT_COUNT * REQUESTS_PER_CLIENT]
    start_time = time.perf_counter()
    with subprocess.Popen([S2S_HUB, "demo", arguments.model], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(match[0] for line in server.stderr or () if (match := re.search(r"http://[\d.]+:\d+", line)))
            startup_seconds = time.perf_counter() - start_time
            clients = [Client(url, verbose=False) for _ in range(CLIENT_COUNT)]
            serial_outputs, latencies = send_requests(clients[0], lines)
            start_time = time.perf_counter()
            with ThreadPoolExecutor(CLIENT_COUNT) as pool:
                responses = list(
                    pool.map(send_requests, clients, [lines[index::CLIENT_COUNT] for index in range(CLIENT_COUNT)])
                )
            concurrent_seconds = time.perf_counter() - start_time
        finally:
            server.kill()
    results = {
        "start_seconds": round(startup_seconds, 1),
        "median_ms": round(1000 * statistics.median(latencies)),
        "p95_ms": round(1000 * statistics.quantiles(latencies, n=20)[-1]),
        "concurrent_per_second": round(len(lines) / concurrent_seconds, 1),
        "clients_with_different_outputs": sum(
            outputs != serial_outputs[index::CLIENT_COUNT] for index, (outputs, _) in enumerate(responses)
        ),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
