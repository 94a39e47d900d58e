"""Installs the runtime from a wheel and from this repository's git URL, and measures its size and cold start.

Usage: python benchmarks/runtime.py EXPORT TEXT
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

_PROJECT_DIRECTORY = Path(__file__).parents[1]
_RUN_COUNT = 9


def measure_installation(requirement: str, environment: Path, export: str, text: str) -> dict[str, float]:
    """The size is that of the whole virtual environment, including pip and bytecode."""
    venv.create(environment, with_pip=True, symlinks=True)
    subprocess.run([environment / "bin" / "pip", "install", "--quiet", requirement], check=True)
    size = sum(path.lstat().st_size for path in environment.rglob("*") if not path.is_dir())
    durations = []
    for _ in range(_RUN_COUNT):
        start_time = time.perf_counter()
        command = [environment / "bin" / "s2s-hub", "predict", export, text]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={})
        durations.append(time.perf_counter() - start_time)
    return {"megabytes": round(size / 1e6), "cold_start_seconds": round(statistics.median(durations), 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export")
    parser.add_argument("text")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        git_url = f"git+{_PROJECT_DIRECTORY.as_uri()}#subdirectory=runtime"
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", directory, git_url], check=True)
        for name, requirement in {"wheel": str(next(Path(directory).glob("*.whl"))), "git": git_url}.items():
            result = measure_installation(requirement, Path(directory, name), arguments.export, arguments.text)
            print(json.dumps({"source": name} | result))


if __name__ == "__main__":
    main()
