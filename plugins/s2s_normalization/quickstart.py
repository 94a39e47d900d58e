"""A first model in about a minute, with no download: `python -m s2s_normalization.quickstart`."""

import argparse
import os
import shlex
import sys
import time
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import s2s_hub
from s2s_hub.toolkit import lazy_import
from s2s_normalization.synthetic_data import SPAN_PATTERN, generate_examples

if TYPE_CHECKING:
    import datasets
else:
    datasets = lazy_import("datasets")

type Pair = tuple[str, str]

_TRAIN_ROWS, _VALID_ROWS, _TEST_ROWS, _PRINTED_ROWS = 40_000, 300, 500, 8
_SETTINGS = {
    "source_units": "characters",
    "target_units": "words",
    "hidden_size": 64,
    "encoder_layers": 1,
    "learning_rate": 0.01,
    "batch_tokens": 350,
    "duplicate_exponent": 1,
}
_OUTPUT_DIRECTORY, _MINUTES = Path("runs/quickstart"), 1.0


def get_or_train_model(output_directory: Path = _OUTPUT_DIRECTORY, minutes: float = _MINUTES) -> Path:
    """Return the directory of the quickstart model, and train the model first if it does not exist."""
    started = time.monotonic()
    if (output_directory / "config.json").exists():
        print(f"Using the model in {output_directory}. Delete that directory to train it again.", file=sys.stderr)
    else:
        print("Training a model to read dates, numbers and amounts aloud.", file=sys.stderr)
        train, valid, _ = _generate_splits()
        settings = {**_SETTINGS, "pattern": SPAN_PATTERN}
        s2s_hub.train(
            "normalization",
            _create_rows(train),
            valid=_create_rows(valid),
            output=output_directory,
            max_minutes=minutes,
            settings=settings,
            started=started,
        )
    return output_directory


@cache
def _generate_splits() -> tuple[list[Pair], list[Pair], list[Pair]]:
    """Return the training, validation and test pairs. The last two have only inputs that the first lacks."""
    train = generate_examples(_TRAIN_ROWS)
    seen, candidates = dict(train), dict(generate_examples(5 * (_VALID_ROWS + _TEST_ROWS), seed=1))
    unseen = [(written, spoken) for written, spoken in candidates.items() if written not in seen]
    return train, unseen[:_VALID_ROWS], unseen[_VALID_ROWS : _VALID_ROWS + _TEST_ROWS]


def _create_rows(pairs: list[Pair]) -> datasets.Dataset:
    return datasets.Dataset.from_list([{"written": written, "spoken": spoken} for written, spoken in pairs])


def run_quickstart(output_directory: Path, minutes: float) -> None:
    pipe, test = s2s_hub.pipeline(get_or_train_model(output_directory, minutes)), _generate_splits()[2]
    outputs = pipe([written for written, _ in test])
    print("\nOn inputs that the model has never seen:\n")
    for (written, expected), output in zip(test[:_PRINTED_ROWS], outputs, strict=False):
        print(f"  {written:>20}  →  {output}" + ("" if output == expected else "  (wrong)"))
    correct_count = sum(output == expected for (_, expected), output in zip(test, outputs, strict=True))
    print(f"\nExact match: {100 * correct_count / len(test):.1f}% of {len(test)} unseen inputs.")

    command, model = _get_command(), shlex.quote(str(output_directory))
    print(f"""
Try your own inputs:

  {command} predict {model} '4 July 1976' 'It costs $1,250.99 now.' --json
  {command} demo {model}

Train on your own file, with a source and a target on each line:

  {command} train translation --train pairs.tsv --output runs/mine --max-minutes 5

Use a model from Python, as a pipeline or through transformers' Auto classes:

  import s2s_hub
  s2s_hub.pipeline({str(output_directory)!r})("March 3, 2031")""")


def _get_command() -> str:
    """Return the path that runs `s2s-hub` from the working directory, even if its environment is not active."""
    script = Path(sys.executable).with_name("s2s-hub")
    return shlex.quote(str(script.relative_to(Path.cwd()))) if script.is_relative_to(Path.cwd()) else "s2s-hub"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m s2s_normalization.quickstart", description=__doc__)
    parser.add_argument("--output", type=Path, default=_OUTPUT_DIRECTORY, help="default: %(default)s")
    parser.add_argument("--max-minutes", type=float, default=_MINUTES, help="default: %(default)s")
    arguments = parser.parse_args()
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        run_quickstart(arguments.output, arguments.max_minutes)
    except s2s_hub.UserError as error:
        sys.exit(f"quickstart: {error}")


if __name__ == "__main__":
    main()
