"""Kills runs at random moments, scales a corpus, and exceeds the input limits. It prints JSON Lines."""

import argparse
import json
import random
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

from measure import S2S_HUB, run_command
from quality import Results, train

_MEMORY_LIMIT_BYTES = 4 << 30
# The CLI, with checkpoints so frequent that many kills interrupt a write.
_FREQUENT_CHECKPOINTS_CODE = (
    "from s2s_hub.cli import main; from s2s_hub.training import checkpoint; "
    "checkpoint.SAVE_INTERVAL_SECONDS, checkpoint.MAX_TIME_FRACTION = 0, 0.3; main.run()"
)


def run_kills(arguments: argparse.Namespace) -> Iterator[Results]:
    """Each run is killed and resumed until it ends. One kill in five happens during start-up."""
    corpus, rng = arguments.data / "g2p" / "fre_train.tsv", random.Random(0)

    def build_command(name: str) -> list[str]:
        options = [f"--train={corpus}", f"--output={arguments.work / name}", "--max-steps=300", "--set=hidden_size=32"]
        return [
            sys.executable,
            "-c",
            _FREQUENT_CHECKPOINTS_CODE,
            "train",
            "g2p",
            *options,
            "--set=dropout=0.1",
            "--set=valid_rows=50",
            "--resume",
        ]

    shutil.rmtree(arguments.work / "reference", ignore_errors=True)
    reference, kill_count, runs, identical = run_command(*build_command("reference")), 0, 0, 0
    training_seconds = json.loads((arguments.work / "reference" / "history.json").read_text())[-1]["seconds"]
    while kill_count < arguments.kills:
        shutil.rmtree(arguments.work / "killed", ignore_errors=True)
        while True:
            with subprocess.Popen(build_command("killed"), stderr=subprocess.PIPE, text=True) as process:
                assert process.stderr
                during_startup = rng.random() < 0.2
                if not during_startup:
                    next((line for line in process.stderr if line.startswith("Training ")), None)
                try:
                    process.communicate(
                        timeout=rng.uniform(
                            0, reference.seconds - training_seconds if during_startup else training_seconds / 3
                        )
                        if kill_count < arguments.kills
                        else None
                    )
                except subprocess.TimeoutExpired:
                    process.kill()
                    kill_count += 1
                    continue
            break
        weights = {(arguments.work / name / "model.safetensors").read_bytes() for name in ("reference", "killed")}
        runs, identical = runs + 1, identical + (len(weights) == 1)
    yield {"kills": kill_count, "runs": runs, "identical": identical}


def run_scale(arguments: argparse.Namespace) -> Iterator[Results]:
    """Multi30k's pairs repeated, each with a number that makes it unique."""
    sources, targets = (
        (arguments.data / "multi30k" / f"train.{side}").read_text("utf-8").splitlines() for side in ("en", "de")
    )
    for size in arguments.pairs:
        with (corpus := arguments.work / "pairs.tsv").open("w", encoding="utf-8") as file:
            for number in range(size):
                source, target = (side[number % len(side)].replace("\t", " ") for side in (sources, targets))
                print(f"{source} {number}\t{target} {number}", file=file)
        process = run_command(
            S2S_HUB,
            "train",
            "translation",
            "--train",
            corpus,
            "--output",
            arguments.work / "large",
            "--overwrite",
            "--max-steps",
            30,
            "--set=valid_rows=50",
        )
        yield {
            "pairs": size,
            "mb": round(corpus.stat().st_size / 1e6),
            "seconds": round(process.seconds),
            "peak_mb": round(process.peak_mb),
        }
        corpus.unlink()


def run_series(arguments: argparse.Namespace) -> Iterator[Results]:
    """Train a forecaster on a year of minute data that drifts, and on 10,000 series of a year of days."""
    rng, path, start = random.Random(0), arguments.work / "series.csv", datetime(2024, 1, 1)
    for series_count, step_count, step in ((1, 525_600, timedelta(minutes=1)), (10_000, 365, timedelta(days=1))):
        dates = [str(start + index * step) for index in range(step_count)]
        with path.open("w") as file:
            print("series,date,value", file=file)
            for number in range(series_count):
                values = accumulate((rng.gauss() for _ in dates), initial=1000)
                file.writelines(f"s{number},{date},{value:.2f}\n" for date, value in zip(dates, values, strict=False))
        results = train(arguments.work, "forecasting", "--train", path, "--max-steps", 30)
        process = run_command(S2S_HUB, "predict", arguments.work / "model", "--input", path)
        prediction = {"predict_seconds": round(process.seconds), "predict_peak_mb": round(process.peak_mb)}
        yield {"series": series_count, "rows": series_count * step_count} | results | prediction
        path.unlink()


def run_limits(arguments: argparse.Namespace) -> Iterator[Results]:
    """`--model` is a text model."""
    (line := arguments.work / "line.txt").write_text("a " * 200_000_000)
    (nested := arguments.work / "nested.jsonl").write_text("[" * 5_000_000)
    for name, command in {
        "a line of 400 MB to predict": ["predict", arguments.model, "--input", line],
        "the same to evaluate": ["evaluate", arguments.model, "--test", line],
        "JSON nested 5 million deep": ["evaluate", arguments.model, "--test", nested],
        "a sentence of 40,000 tokens": ["predict", arguments.model, "a " * 40_000],
        "a million beams": ["predict", arguments.model, "a", "--num-beams", 1_000_000],
    }.items():
        start_time = time.perf_counter()
        process = subprocess.run(
            [S2S_HUB, *map(str, command)],
            capture_output=True,
            text=True,
            timeout=60,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT_BYTES, _MEMORY_LIMIT_BYTES)),
        )
        yield {
            "input": name,
            "status": process.returncode,
            "seconds": round(time.perf_counter() - start_time, 1),
            "message": process.stderr[-150:],
        }
    line.unlink()


def main() -> None:
    stages = {"kills": run_kills, "scale": run_scale, "series": run_series, "limits": run_limits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of corpora that docs/benchmarks.md describes")
    parser.add_argument("stages", nargs="+", choices=stages)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--pairs", type=int, nargs="+", default=[50_000, 500_000, 5_000_000])
    parser.add_argument("--model", type=Path, help="for limits")
    parser.add_argument("--work", type=Path, default=Path("runs/resilience"), help="default: %(default)s")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for stage in arguments.stages:
        for results in stages[stage](arguments):
            print(json.dumps({"stage": stage} | results), flush=True)


if __name__ == "__main__":
    main()
