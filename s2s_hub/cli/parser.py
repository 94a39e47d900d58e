"""The command line's grammar. It imports nothing slow, so that `--help` is fast."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

_MODEL_HELP = "a model's directory, or a Hub id as owner/name or owner/name@revision"
_INT8_HELP = "use 8-bit arithmetic, which is several times faster and almost as good"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def parse_arguments(argv: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """Return the command and only the arguments that were provided. The handlers define the defaults."""
    parser = _Parser(prog="s2s-hub", description="Train and use small recurrent sequence models.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_arguments in (
        ("train", "train a model from a file of examples", _add_train_arguments),
        ("predict", "run a model on texts or images, or chat with it", _add_predict_arguments),
        ("evaluate", "score a model on a test set", _add_evaluate_arguments),
        ("demo", "try models, or train one, in a browser", _add_demo_arguments),
        ("serve", "answer JSON requests over HTTP", _add_serve_arguments),
        ("push", "send a model or its demo to the Hugging Face Hub", _add_push_arguments),
        ("export", "write a model as ONNX, to run without torch or in a browser", _add_export_arguments),
        ("vectors", "write a model's embeddings in word2vec's text format", _add_vectors_arguments),
        ("plugins", "list the installed tasks, models and metrics", lambda parser: None),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS))
    if not argv or argv[0] not in commands.choices:
        parser.parse_args(argv or ["--help"])
    # A subcommand's own parser can take texts after options, which the top-level one cannot.
    return argv[0], vars(commands.choices[argv[0]].parse_intermixed_args(argv[1:]))


def _add_train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help="one of the tasks that `s2s-hub plugins` lists")
    _add_output_arguments(parser)
    data = _add_data_arguments(parser, "train")
    data.add_argument("--valid", metavar="FILE", help="validation examples (default: held out from training)")
    data.add_argument("--valid-target", metavar="FILE", help="the targets of --valid, line by line")
    run = parser.add_argument_group("training", "With no budget, it continues until validation stops improving.")
    run.add_argument("--max-minutes", metavar="M", type=float, help="time for the whole command")
    run.add_argument("--max-steps", metavar="N", type=int, help="number of updates")
    run.add_argument("--seed", metavar="N", type=int, help="with --max-steps, makes a run repeat exactly (default: 0)")
    run.add_argument("--resume", action="store_true", help="continue the same command's interrupted run")
    run.add_argument("--from", metavar="MODEL", dest="from_model", help="fine-tune this model")
    _add_device_argument(run)
    run.add_argument("--recipe", metavar="NAME_OR_FILE", help="one of the task's recipes, or a TOML file")
    run.add_argument(
        "--set",
        metavar="KEY=VALUE",
        dest="settings",
        type=_parse_setting,
        action="append",
        help="change a recipe key, as in dropout=0.2 or tensorboard=true; may be repeated",
    )


def _add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument(
        "texts", metavar="TEXT_OR_IMAGE", nargs="*", help="inputs (default: the lines of standard input)"
    )
    parser.add_argument(
        "--input", metavar="FILE", dest="input_file", help="one input a line, a table or a PO file; - is standard input"
    )
    parser.add_argument(
        "--output", metavar="FILE", help="default: standard output. A table keeps its cells, and gains columns"
    )
    parser.add_argument("--encoding", metavar="E", help="of the input (default: utf-8)")
    _add_column_arguments(parser)
    parser.add_argument(
        "--n-best", metavar="N", type=_parse_positive_integer, help="print N outputs each: number, score, output"
    )
    parser.add_argument("--candidates", metavar="FILE", help="pick the best of its lines instead of generating")
    _add_pipeline_arguments(parser)
    parser.add_argument(
        "--json",
        dest="as_json",
        action="store_true",
        help="print one object a line, with `input`, `output`, `confidence` and `warnings`",
    )
    parser.add_argument("--max-new-tokens", metavar="N", type=_parse_positive_integer, help="the longest output")
    sampling = parser.add_argument_group("sampling", "Any of these samples the output.")
    sampling.add_argument("--temperature", metavar="T", type=float, help="higher is more random")
    sampling.add_argument(
        "--top-k", metavar="K", type=_parse_positive_integer, help="sample from the K likeliest tokens"
    )
    sampling.add_argument("--top-p", metavar="P", type=float, help="sample from the likeliest tokens that add up to P")
    sampling.add_argument("--seed", metavar="N", type=int, help="makes sampling reproducible")


def _add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODEL", nargs="+", help=f"{_MODEL_HELP}; several are compared")
    _add_data_arguments(parser, "test")
    parser.add_argument("--metrics", metavar="A,B", type=_parse_names, help="instead of the task's own")
    parser.add_argument("--predictions", metavar="FILE", help="write each output to this table, with errors marked")
    parser.add_argument("--per-row", action="store_true", help="do not merge the references of rows with one source")
    parser.add_argument("--intervals", action="store_true", help="add each metric's 95%% interval to --json")
    _add_pipeline_arguments(parser)
    parser.add_argument("--json", dest="as_json", action="store_true", help="print the scores as one object")


def _add_demo_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODEL", nargs="*", help=f"{_MODEL_HELP} (default: the quickstart's)")
    parser.add_argument(
        "--port", metavar="P", type=_parse_positive_integer, help="on 127.0.0.1 (default: the first free from 7860)"
    )
    parser.add_argument("--train", action="store_true", help="add a page that trains a model from a file of pairs")
    _add_device_argument(parser)


def _add_serve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("--host", metavar="H", help="default: 127.0.0.1, which only this machine can reach")
    parser.add_argument("--port", metavar="P", type=int, help="default: 8000; 0 selects a free port")
    _add_pipeline_arguments(parser)


def _add_push_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("repo_id", metavar="REPO_ID", help="owner/name, or a name in your own account")
    parser.add_argument("--public", action="store_true", help="let everyone see it (default: private)")
    parser.add_argument("--space", action="store_true", help="publish a demo, with the model inside")
    parser.add_argument("--space-sdk", choices=("static", "gradio"), help="default: static, which is free")
    parser.add_argument("--dry-run", metavar="DIR", help="write the files here instead of sending them")
    parser.add_argument("--int8", action="store_true", help="send the ONNX graph in 8 bits, a quarter of the size")
    parser.add_argument(
        "--example",
        metavar="TEXT_OR_IMAGE",
        dest="examples",
        action="append",
        help="an input for the Space to offer; may be repeated",
    )
    parser.add_argument("--template", metavar="DIR", help="the Space's README.md, app.py and requirements.txt")


def _add_export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    _add_output_arguments(parser)
    parser.add_argument("--int8", action="store_true", help=_INT8_HELP)
    parser.add_argument("--web", action="store_true", help="add a static page that runs the model in the browser")
    parser.add_argument("--web-assets", metavar="NODE_MODULES", help="copy the page's libraries from here, not a CDN")


def _add_vectors_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("--output", metavar="FILE", required=True, help="a new file")
    parser.add_argument("--side", choices=("source", "target"), help="default: the source, if that is text")


def _add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", metavar="DIR", required=True, help="a new or empty directory for the model")
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is already there")


def _add_data_arguments(parser: argparse.ArgumentParser, role: str) -> argparse._ArgumentGroup:
    data = parser.add_argument_group("data")
    data.add_argument(
        f"--{role}",
        metavar="FILE",
        help="a table (TSV, CSV, Excel, JSON Lines, Parquet), TMX, XLIFF, PO, a lexicon or text",
    )
    data.add_argument(f"--{role}-target", metavar="FILE", help=f"the targets of --{role}, line by line")
    data.add_argument("--dataset", metavar="NAME", help="a directory or Hub id that datasets.load_dataset opens")
    data.add_argument("--dataset-config", metavar="C", help="the data set's configuration")
    data.add_argument("--split", metavar="S", help=f"the data set's split (default: {role})")
    _add_column_arguments(data)
    data.add_argument("--images", metavar="DIR", help="the images (default: beside the file that names them)")
    data.add_argument("--encoding", metavar="E", help="of text files (default: utf-8)")
    return data


def _add_column_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--source-column", metavar="C", help="a name, as in translation.en, or a position from 1")
    parser.add_argument("--target-column", metavar="C", help="likewise")
    parser.add_argument("--header-row", metavar="N", type=int, help="its line or row, or 0 for none (default: detect)")


def _add_device_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda or mps (default: cuda if present, otherwise cpu)")


def _add_pipeline_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lookup", metavar="FILE", help="known pairs, which take precedence over the model")
    parser.add_argument("--glossary", metavar="FILE", help="terms and the translations that they must get")
    parser.add_argument("--min-confidence", metavar="P", type=float, help="abstain below this confidence, from 0 to 1")
    parser.add_argument("--fallback", metavar="TEXT", help="the output when abstaining (default: empty)")
    parser.add_argument("--horizon", metavar="N", type=_parse_positive_integer, help="steps of a series to predict")
    _add_device_argument(parser)
    parser.add_argument(
        "--num-beams", metavar="K", type=_parse_positive_integer, help="1 is greedy (default: the model's own)"
    )
    parser.add_argument("--batch-size", metavar="N", type=_parse_positive_integer, help="inputs decoded at once")
    parser.add_argument("--int8", action="store_true", help=_INT8_HELP)


def _parse_positive_integer(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not an integer above 0")
    return int(text)


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _parse_setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return key.strip().replace("-", "_"), value.strip().strip("\"'")
