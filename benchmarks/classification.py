"""Classification and FAQ answers beside scikit-learn's linear SVM on TF-IDF. It prints JSON Lines."""

import argparse
import csv
import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import s2s_hub
from quality import Results, train
from s2s_hub.toolkit import attach_punctuation

_VECTORS = ("--set", "vectors=minishlab/potion-base-8M")
_ANSWERED_SHARE = 0.95
_BIN_COUNT = 10


class Run(NamedTuple):
    task: str
    train_file: str
    test_file: str
    options: tuple[str, ...] = ()


RUNS = {
    "banking77": Run("classification", "banking77/train.csv", "banking77/test.csv"),
    "banking77-vectors": Run("classification", "banking77/train.csv", "banking77/test.csv", _VECTORS),
    "banking77-10": Run("classification", "banking77/train_10shot.csv", "banking77/test.csv"),
    "banking77-10-vectors": Run("classification", "banking77/train_10shot.csv", "banking77/test.csv", _VECTORS),
    "banking77-10-faq": Run(
        "dialogue", "banking77/train_10shot.csv", "banking77/test.csv", ("--source-column", "1", "--target-column", "2")
    ),
    "sst2": Run("classification", "sst2/train.tsv", "sst2/test.tsv"),
}


def read_columns(path: Path) -> tuple[list[str], list[str]]:
    dialect = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if path.suffix == ".tsv" else {}
    with path.open(encoding="utf-8", newline="") as file:
        texts, labels = zip(*list(csv.reader(file, **dialect))[1:], strict=True)
    return list(texts), list(labels)


def read_off_topic_texts(data_directory: Path) -> list[str]:
    """Return the everyday questions of DailyDialog's test split, with normal spacing before punctuation."""
    lines = (data_directory / "dailydialog" / "test.jsonl").read_text("utf-8").splitlines()
    texts = (message["content"] for line in lines for message in json.loads(line)["messages"])
    normalizer = attach_punctuation()
    return [normalizer.normalize_str(text) for text in texts if text.endswith("?") and 4 < len(text.split()) < 20]


def compute_calibration_error(confidences: NDArray[np.float64], is_correct: NDArray[np.bool]) -> float:
    bins = np.minimum((confidences * _BIN_COUNT).astype(int), _BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, confidences - is_correct)).sum() / len(bins))


def run_svm(run: Run, data_directory: Path) -> Results:
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    start_time = time.perf_counter()
    svm = make_pipeline(features, LinearSVC(random_state=0)).fit(*read_columns(data_directory / run.train_file))
    seconds = round(time.perf_counter() - start_time, 1)
    accuracy = svm.score(*read_columns(data_directory / run.test_file))
    return {"svm_accuracy": round(100 * accuracy, 2), "svm_seconds": seconds}


def run_model(run: Run, data_directory: Path, work_directory: Path, budget: tuple[object, ...]) -> Results:
    results = train(work_directory, run.task, "--train", data_directory / run.train_file, *budget, *run.options)
    pipe, (texts, labels) = s2s_hub.pipeline(work_directory / "model"), read_columns(data_directory / run.test_file)
    predictions = [best for best, *_ in pipe.predict(texts)]
    is_correct = np.array([best.output == label for best, label in zip(predictions, labels, strict=True)])
    confidences = np.array([best.confidence for best in predictions])
    off_topic = np.array([best.confidence for best, *_ in pipe.predict(read_off_topic_texts(data_directory))])
    return results | {
        "accuracy": round(100 * is_correct.mean(), 2),
        "calibration_error": round(compute_calibration_error(confidences, is_correct), 3),
        "off_topic_refused": round(100 * (off_topic < np.quantile(confidences, 1 - _ANSWERED_SHARE)).mean(), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of corpora that docs/benchmarks.md describes")
    parser.add_argument("--only", nargs="+", choices=RUNS, metavar="RUN", help="any of: %(choices)s")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"), help="default: %(default)s")
    parser.add_argument("--max-minutes", type=float, default=2, help="0 for no limit; default: %(default)s")
    arguments = parser.parse_args()
    budget = ("--max-minutes", arguments.max_minutes) if arguments.max_minutes else ()
    for name in arguments.only or RUNS:
        (arguments.work / name).mkdir(parents=True, exist_ok=True)
        results = run_model(RUNS[name], arguments.data, arguments.work / name, budget)
        print(json.dumps({"run": name} | results | run_svm(RUNS[name], arguments.data)), flush=True)


if __name__ == "__main__":
    main()
