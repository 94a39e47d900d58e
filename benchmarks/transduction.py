"""Trains on each word-level corpus with the default recipe, and prints one JSON object for each.

`--tools s2s-hub phonetisaurus` also runs Phonetisaurus (`pip install phonetisaurus`), which cannot take tags.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from measure import S2S_HUB, run_command


class Benchmark(NamedTuple):
    task: str
    train_file: str
    test_file: str
    """`{}` stands for the split."""
    minutes: float
    columns: tuple[int, int] = (1, 2)
    is_running_text: bool = False
    """Whether each row counts. Otherwise each source counts once, and any of its targets is correct."""


BENCHMARKS = {
    **{
        f"inflection-{size}-{language}": Benchmark(
            "inflection", f"inflection/{language}_{size}.tsv", f"inflection/{language}_{{}}.tsv", minutes
        )
        for size, minutes in (("low", 2), ("medium", 2), ("high", 5))
        for language in ("german", "spanish", "finnish", "turkish")
    },
    **{
        f"g2p-low-{language}": Benchmark("g2p", f"g2p_low/{language}_train.tsv", f"g2p_low/{language}_{{}}.tsv", 2)
        for language in ("ady", "gre", "ice", "ita", "khm")
    },
    "cmudict": Benchmark("g2p", "cmudict/train.txt", "cmudict/{}.txt", 10),
    "dakshina": Benchmark("normalization", "dakshina_hi/train.tsv", "dakshina_hi/{}.tsv", 2, (2, 1)),
    **{
        f"historical-{corpus.partition('-')[0]}": Benchmark(
            "normalization", f"histnorm/{corpus}_train.tsv", f"histnorm/{corpus}_{{}}.tsv", 2, is_running_text=True
        )
        for corpus in ("german-ridges", "icelandic-icepahc")
    },
}


def run_s2s_hub(benchmark: Benchmark, paths: list[Path], work_directory: Path, options: list[str]) -> dict[str, float]:
    model_directory = work_directory / "model"
    columns = ["--source-column", benchmark.columns[0], "--target-column", benchmark.columns[1]]
    has_budget = any(option.startswith(("--max-steps", "--max-minutes")) for option in options)
    budget = [] if has_budget else ["--max-minutes", benchmark.minutes]
    training = run_command(
        S2S_HUB, "train", benchmark.task, "--train", paths[0], "--output", model_directory, *columns, *budget, *options
    )
    per_row = ["--per-row"] * benchmark.is_running_text
    evaluation = run_command(S2S_HUB, "evaluate", model_directory, "--test", paths[1], *columns, *per_row, "--json")
    scores = json.loads(evaluation.output)
    return {
        "seconds": round(training.seconds, 1),
        "steps": json.loads((model_directory / "training.json").read_text())["steps"],
        "accuracy": scores["exact_match"],
        "calibration_error": scores["calibration_error"],
    }


def read_units(benchmark: Benchmark, path: Path) -> list[tuple[str, str]]:
    """Return each row's word, and its target as the space-separated units that Phonetisaurus takes."""
    lines = path.read_text("utf-8").splitlines()
    rows = [line.split("\t") if "\t" in line else line.split(None, 1) for line in lines]
    pairs = [[row[column - 1] for column in benchmark.columns] for row in rows if len(row) > 1]
    units = (target.split() if benchmark.task == "g2p" else target.replace(" ", "␣") for _, target in pairs)
    return [(word.replace(" ", "␣"), " ".join(target)) for (word, _), target in zip(pairs, units, strict=True)]


def run_phonetisaurus(benchmark: Benchmark, paths: list[Path], work_directory: Path) -> dict[str, float]:
    train, test = (read_units(benchmark, path) for path in paths)
    lexicon_path, command = work_directory / "lexicon.dict", [sys.executable, "-m", "phonetisaurus"]
    lexicon_path.write_text("".join(f"{word} {target}\n" for word, target in train), "utf-8")
    options = ["--model", work_directory / "model.fst", "--casing", "ignore"]
    training = run_command(*command, "train", *options, lexicon_path)
    references = defaultdict(set)
    for word, target in test:
        references[word].add(target)
    lines = run_command(*command, "predict", *options, "--", *references).output.splitlines()
    outputs = dict(line.partition(" ")[::2] for line in lines)
    examples = [(word, {target}) for word, target in test] if benchmark.is_running_text else list(references.items())
    accuracy = 100 * sum(outputs.get(word) in targets for word, targets in examples) / len(examples)
    return {"phonetisaurus_seconds": round(training.seconds, 1), "phonetisaurus_accuracy": round(accuracy, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to `s2s-hub train`.")
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], metavar="PREFIX", help=f"of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--tools", nargs="+", choices=("s2s-hub", "phonetisaurus"), default=["s2s-hub"])
    arguments, options = parser.parse_known_args()
    for name, benchmark in BENCHMARKS.items():
        if not name.startswith(tuple(arguments.only)):
            continue
        file_names = (benchmark.train_file, benchmark.test_file.format(arguments.split))
        paths = [arguments.data_directory / file_name for file_name in file_names]
        with tempfile.TemporaryDirectory() as work_directory:
            results: dict[str, float] = {}
            if "s2s-hub" in arguments.tools:
                results |= run_s2s_hub(benchmark, paths, Path(work_directory), options)
            if "phonetisaurus" in arguments.tools and benchmark.task != "inflection":
                results |= run_phonetisaurus(benchmark, paths, Path(work_directory))
        print(json.dumps({"run": name, **results}), flush=True)


if __name__ == "__main__":
    main()
