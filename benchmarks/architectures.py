"""Compares the named recipes, and prints one JSON object for each recipe on each corpus."""

import argparse
import datetime
import json
import random
from collections.abc import Callable
from pathlib import Path

from quality import Results, evaluate, get_multi30k_flags, train

RECIPES = ("default", "bahdanau", "luong", "vanilla", "context-first", "context-every", "context-only")
STEPS = 500
COMPARABLE_SETTINGS = [
    f"--set={setting}"
    for setting in (
        "encoder_layers=2",
        "decoder_layers=2",
        "shared_vocab=true",
        "counted_start=false",
        "sampled_tokens=0",
    )
]
_DATE_FORMATS = (
    "{0:%B} {0.day}, {0:%Y}",
    "{0.day} {0:%b %Y}",
    "{0:%A} {0.day} {0:%B %Y}",
    "{0:%d.%m.%Y}",
    "{0.month}/{0.day}/{0:%Y}",
)


def run_iso(data_directory: Path, work_directory: Path, recipe: str) -> Results:
    """Dates of 1900 to 2099 in five formats, to ISO 8601. No day of the test split occurs in training."""
    rng = random.Random(0)
    days = [datetime.date(1900, 1, 1) + datetime.timedelta(offset) for offset in rng.sample(range(73_000), 31_000)]
    lines = [f"{rng.choice(_DATE_FORMATS).format(day)}\t{day}\n" for day in days]
    (work_directory / "test.tsv").write_text("".join(lines[:1000]))
    (work_directory / "train.tsv").write_text("".join(lines[1000:]))
    training_results = train(
        work_directory, "normalization", "--max-minutes", 1, "--recipe", recipe, "--train", work_directory / "train.tsv"
    )
    return training_results | evaluate(work_directory, "--test", work_directory / "test.tsv")


def run_dates(data_directory: Path, work_directory: Path, recipe: str) -> Results:
    corpus_directory = data_directory / "dates_ru"
    training_results = train(
        work_directory,
        "normalization",
        "--max-steps",
        STEPS,
        "--recipe",
        recipe,
        "--train",
        corpus_directory / "train.csv",
    )
    header, *rows = (corpus_directory / "test.csv").read_text("utf-8").splitlines(keepends=True)
    (work_directory / "test.csv").write_text("".join([header, *random.Random(0).sample(rows, 2000)]), "utf-8")
    return training_results | evaluate(work_directory, "--test", work_directory / "test.csv", "--num-beams", 1)


def run_multi30k(data_directory: Path, work_directory: Path, recipe: str) -> Results:
    splits = [*get_multi30k_flags(data_directory, "train"), *get_multi30k_flags(data_directory, "valid")]
    training_results = train(
        work_directory, "translation", "--max-steps", STEPS, "--recipe", recipe, *splits, *COMPARABLE_SETTINGS
    )
    return training_results | evaluate(work_directory, *get_multi30k_flags(data_directory, "test"), "--num-beams", 1)


CORPORA: dict[str, Callable[[Path, Path, str], Results]] = {
    "iso": run_iso,
    "dates": run_dates,
    "multi30k": run_multi30k,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of corpora that docs/benchmarks.md describes")
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--recipes", nargs="+", default=RECIPES)
    parser.add_argument("--work", type=Path, default=Path("runs/architectures"), help="default: %(default)s")
    arguments = parser.parse_args()
    for corpus in arguments.only:
        for recipe in arguments.recipes:
            work_directory = arguments.work / f"{corpus}-{Path(recipe).stem}"
            work_directory.mkdir(parents=True, exist_ok=True)
            results = CORPORA[corpus](arguments.data, work_directory, recipe)
            print(json.dumps({"corpus": corpus, "recipe": recipe} | results), flush=True)


if __name__ == "__main__":
    main()
