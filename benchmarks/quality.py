"""Trains on each corpus with the default recipe, scores its test split, and prints one JSON object for each."""

import argparse
import csv
import json
import os
import random
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

from measure import S2S_HUB, run_command

Results = dict[str, object]


def train(work_directory: Path, task: str, *options: object) -> Results:
    process = run_command(S2S_HUB, "train", task, *options, "--output", work_directory / "model", "--overwrite")
    summary = json.loads((work_directory / "model" / "training.json").read_text())
    times = {"seconds": round(process.seconds, 1), "cpu_seconds": round(process.cpu_seconds, 1)}
    return times | {"peak_mb": round(process.peak_mb), "steps": summary["steps"]}


def evaluate(work_directory: Path, *options: object) -> Results:
    return dict(json.loads(run_command(S2S_HUB, "evaluate", work_directory / "model", *options, "--json").output))


def get_multi30k_flags(data_directory: Path, role: str) -> list[object]:
    stem = data_directory / "multi30k" / ("val" if role == "valid" else role)
    return [f"--{role}", f"{stem}.en", f"--{role}-target", f"{stem}.de"]


def run_multi30k(data_directory: Path, work_directory: Path, minutes: float = 10) -> Results:
    splits = [*get_multi30k_flags(data_directory, "train"), *get_multi30k_flags(data_directory, "valid")]
    training_results = train(work_directory, "translation", "--max-minutes", minutes, *splits)
    return training_results | evaluate(work_directory, *get_multi30k_flags(data_directory, "test"), "--num-beams", 5)


def run_dates(data_directory: Path, work_directory: Path) -> Results:
    files = [data_directory / "dates_ru" / name for name in ("train.csv", "test.csv")]
    train_rows, (header, *test) = (list(csv.reader(file.read_text("utf-8").splitlines())) for file in files)
    train_sources = {row[0] for row in train_rows}
    with (work_directory / "unseen.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *(row for row in test if row[0] not in train_sources)])
    results = train(work_directory, "normalization", "--max-minutes", 2, "--train", files[0]) | evaluate(
        work_directory, "--test", files[1]
    )
    return results | {
        "unseen_exact_match": evaluate(work_directory, "--test", work_directory / "unseen.csv")["exact_match"]
    }


def run_g2p(data_directory: Path, work_directory: Path, language: str, minutes: float) -> Results:
    train_path, valid, test = (data_directory / "g2p" / f"{language}_{split}.tsv" for split in ("train", "dev", "test"))
    return train(work_directory, "g2p", "--max-minutes", minutes, "--train", train_path, "--valid", valid) | evaluate(
        work_directory, "--test", test
    )


def run_tatoeba(data_directory: Path, work_directory: Path, name: str, source: int) -> Results:
    """Tatoeba has no test split. Sample one pair for each of 1,000 sources, and exclude those from training."""
    lines = (data_directory / "tatoeba" / name).read_text("utf-8-sig").rstrip("\n").split("\n")
    keys = [line.split("\t")[source - 1] for line in lines]
    test = dict(random.Random(0).sample(list(dict(zip(keys, lines, strict=True)).items()), 1000))
    train_lines = [line for key, line in zip(keys, lines, strict=True) if key not in test]
    for split, rows in (("train", train_lines), ("test", list(test.values()))):
        (work_directory / f"{split}.tsv").write_text("\n".join(rows) + "\n", "utf-8")
    columns = ("--source-column", source, "--target-column", 3 - source)
    training_results = train(
        work_directory, "translation", "--max-minutes", 10, "--train", work_directory / "train.tsv", *columns
    )
    return training_results | evaluate(work_directory, "--test", work_directory / "test.tsv", *columns)


def run_flickr8k(data_directory: Path, work_directory: Path) -> Results:
    """The feature cache starts empty, so that extraction counts."""
    corpus_directory = data_directory / "flickr8k"
    with tempfile.TemporaryDirectory(dir=work_directory) as cache, mock.patch.dict(os.environ, HF_ASSETS_CACHE=cache):
        splits = ("--train", corpus_directory / "train.txt", "--valid", corpus_directory / "val.txt")
        training_results = train(work_directory, "captioning", "--max-minutes", 15, *splits)
    return training_results | evaluate(work_directory, "--test", corpus_directory / "test.txt")


def run_news(data_directory: Path, work_directory: Path) -> Results:
    training_results = train(
        work_directory, "summarization", "--max-minutes", 10, "--train", data_directory / "news" / "train.csv"
    )
    return training_results | evaluate(work_directory, "--test", data_directory / "news" / "test.csv")


def run_dailydialog(data_directory: Path, work_directory: Path) -> Results:
    train_path, valid, test = (data_directory / "dailydialog" / f"{split}.jsonl" for split in ("train", "val", "test"))
    training_results = train(work_directory, "dialogue", "--max-minutes", 10, "--train", train_path, "--valid", valid)
    return training_results | run_replies("openings", work_directory / "model", train_path, test)


def run_chatterbot(data_directory: Path, work_directory: Path) -> Results:
    corpus = data_directory / "chatterbot" / "english"
    return train(work_directory, "dialogue", "--max-minutes", 2, "--train", corpus) | run_replies(
        "recall", work_directory / "model", corpus
    )


def run_shakespeare(data_directory: Path, work_directory: Path) -> Results:
    """The validation text is the published test set, so training holds out passages of its own."""
    training_results = train(
        work_directory, "generation", "--max-minutes", 10, "--train", data_directory / "shakespeare" / "train.txt"
    )
    return training_results | evaluate(work_directory, "--test", data_directory / "shakespeare" / "val.txt")


def run_replies(*arguments: object) -> Results:
    return dict(json.loads(run_command(sys.executable, Path(__file__).with_name("replies.py"), *arguments).output))


RUNS: dict[str, Callable[..., Results]] = {
    "multi30k": run_multi30k,
    "dates": run_dates,
    **{f"g2p-{language}": partial(run_g2p, language=language, minutes=2) for language in ("fre", "kor", "hun")},
    "g2p-eng": partial(run_g2p, language="eng_us", minutes=5),
    "en-fr": partial(run_tatoeba, name="fra.txt", source=1),
    "zh-en": partial(run_tatoeba, name="cmn.txt", source=2),
    "flickr8k": run_flickr8k,
    "news": run_news,
    "dailydialog": run_dailydialog,
    "chatterbot": run_chatterbot,
    "shakespeare": run_shakespeare,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of corpora that docs/benchmarks.md describes")
    parser.add_argument("--only", nargs="+", choices=RUNS, metavar="RUN", help="any of: %(choices)s")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"), help="default: %(default)s")
    arguments = parser.parse_args()
    for name in arguments.only or RUNS:
        (arguments.work / name).mkdir(parents=True, exist_ok=True)
        print(json.dumps({"run": name} | RUNS[name](arguments.data, arguments.work / name)), flush=True)


if __name__ == "__main__":
    main()
