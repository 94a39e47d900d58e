"""s2s-hub beside its peers on Multi30k en-de, and captioning beside the stock CNN. It prints JSON Lines."""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched
from pathlib import Path

import sacrebleu
import torch
from matplotlib.figure import Figure
from transformers import AutoModel
from transformers.utils.logging import disable_progress_bar

import s2s_hub
from measure import S2S_HUB, measure_speed, run_command, time_call
from quality import Results, run_multi30k

TIME_FRACTIONS = (0.1, 0.15, 0.2)
"""Fractions of OpenNMT-py's training time."""
_BATCH_SIZE, _IMAGE_COUNT = 64, 200


def run_peer(arguments: argparse.Namespace, job: str, model: str) -> dict[str, float]:
    script = Path(__file__).with_name("opennmt.py")
    return dict(
        json.loads(
            run_command(arguments.peers, script, job, model, arguments.data / "multi30k", arguments.work / model).output
        )
    )


def time_training(arguments: argparse.Namespace) -> Iterator[Results]:
    peer_results = run_peer(arguments, "train", "lstm") | {"bleu": run_peer(arguments, "decode", "lstm")["bleu"]}
    yield {"system": "OpenNMT-py", **peer_results}
    runs = []
    for fraction in TIME_FRACTIONS:
        runs.append(
            run_multi30k(
                arguments.data, arguments.work / f"fraction-{fraction}", fraction * peer_results["seconds"] / 60
            )
        )
        yield {"system": "s2s-hub", "fraction": fraction, **runs[-1]}
    plot_training(peer_results, runs, arguments.work / "training.png")


def plot_training(peer_results: dict[str, float], runs: list[Results], file: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(peer_results["bleu"], color="#94a3b8", linestyle=":")
    axes.plot([run["seconds"] for run in runs], [run["bleu"] for run in runs], "o-", color="#4f46e5", label="s2s-hub")
    axes.plot(peer_results["seconds"], peer_results["bleu"], "s", color="#475569", label="OpenNMT-py's tuned LSTM")
    axes.set(xlabel="seconds for the whole train command", ylabel="test BLEU", xlim=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(file, dpi=110)


def time_decoding(arguments: argparse.Namespace) -> Iterator[Results]:
    if not any((arguments.work / "transformer").glob("*.pt")):
        run_peer(arguments, "train", "transformer")
    yield {"system": "CTranslate2 int8", **run_peer(arguments, "decode", "transformer")}
    model_directory = arguments.model or arguments.work / f"fraction-{TIME_FRACTIONS[-1]}" / "model"
    sources, references = (
        (arguments.data / "multi30k" / f"test.{side}").read_text("utf-8").splitlines() for side in ("en", "de")
    )
    pipe = s2s_hub.pipeline(model_directory)

    def generate(texts: list[str], num_beams: int) -> list[str]:
        """Batch `texts` unsorted, as OpenNMT-py does."""
        batches = (
            pipe.processor(list(part), padding=True, return_tensors="pt")
            for part in batched(texts, _BATCH_SIZE, strict=False)
        )
        outputs = (pipe.model.generate(**batch, num_beams=num_beams) for batch in batches)
        return [text for ids in outputs for text in pipe.processor.batch_decode(ids, skip_special_tokens=True)]

    systems: dict[str, Callable[..., list[str]]] = {
        "int8": s2s_hub.pipeline(model_directory, int8=True),
        "pipeline": pipe,
        "generate": generate,
    }
    for name, call in systems.items():
        results: Results = {}
        for beams in (1, 5):
            results |= {
                f"{key}_{beams}": value for key, value in measure_speed(partial(call, num_beams=beams), sources).items()
            }
            results[f"bleu_{beams}"] = round(
                sacrebleu.corpus_bleu(call(sources, num_beams=beams), [references]).score, 2
            )
        yield {"system": f"s2s-hub {name}", **results}
    yield {"system": "OpenNMT-py", **run_peer(arguments, "decode", "lstm")}
    with tempfile.TemporaryDirectory() as exported:
        s2s_hub.export(model_directory, exported, int8=True)
        startup_seconds = [run_command(S2S_HUB, "predict", exported, sources[0]).seconds for _ in range(9)]
    yield {"system": "s2s-hub predict, cold", "seconds": round(statistics.median(startup_seconds), 3)}


def time_captioning(arguments: argparse.Namespace) -> Iterator[Results]:
    """The stock CNN's time excludes image loading. The pipeline's covers files to captions."""
    photos = sorted((arguments.data / "flickr8k" / "images").iterdir())[:_IMAGE_COUNT]
    stock, pixels = AutoModel.from_pretrained("microsoft/resnet-50"), torch.randn(8, 3, 224, 224)
    with torch.inference_mode():
        yield {
            "system": "ResNet-50 fp32",
            "per_second": round(len(pixels) / statistics.median(time_call(stock, pixels) for _ in range(9)), 1),
        }
    for int8 in (False, True):
        pipe = s2s_hub.pipeline(arguments.model, int8=int8)
        pipe(photos[:8])
        yield {"system": f"s2s-hub{' int8' * int8}", "per_second": round(len(photos) / time_call(pipe, photos), 1)}


def main() -> None:
    stages = {"training": time_training, "decoding": time_decoding, "captioning": time_captioning}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of corpora that docs/benchmarks.md describes")
    parser.add_argument("stages", nargs="+", choices=stages, help="decoding uses the models from training")
    parser.add_argument("--peers", type=Path, metavar="PYTHON", help="a Python that has OpenNMT-py and CTranslate2")
    parser.add_argument("--model", type=Path, help="the captioner, or another translator to time")
    parser.add_argument("--work", type=Path, default=Path("runs/speed"), help="default: %(default)s")
    arguments = parser.parse_args()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    disable_progress_bar()
    for stage in arguments.stages:
        if not (arguments.model if stage == "captioning" else arguments.peers):
            parser.error("captioning needs --model, and the other stages need --peers")
        for results in stages[stage](arguments):
            print(json.dumps({"stage": stage} | results), flush=True)


if __name__ == "__main__":
    main()
