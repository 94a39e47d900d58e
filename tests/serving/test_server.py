import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2

import s2s_hub
from support.paths import SAVED_DIRECTORY


def test_command_serves_concurrent_clients_logs_no_input_and_stops_on_sigterm():
    model_directory = SAVED_DIRECTORY / "seq2seq-1"
    words = [f"{first}{second}Ω" for first in ("shi", "ma", "lo", "tu") for second in ("ce", "ci", "mo", "la")]
    expected = s2s_hub.pipeline(model_directory)(words)
    command = [sys.executable, "-m", "s2s_hub", "serve", model_directory, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client, ThreadPoolExecutor(16) as pool:
                responses = list(pool.map(lambda word: client.post("/predict", json={"inputs": [word]}), words))
                assert client.get("/health", headers={"Host": "other.example"}).status_code == 400
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.wait(60)) == ("", 0)
    records = [response.json()[0] for response in responses]
    assert [record["output"] for record in records] == expected
    assert all(record["warnings"] for record in records)
