"""Times models through the command line, the pipeline, `generate()` and the demo, on few and many inputs.

It prints one JSON object a line. Short inputs are the file's shorter half, and long ones its longest tenth.
A size that would take over `--max-seconds`, extrapolating from the previous size, is skipped.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched, cycle, islice
from pathlib import Path
from typing import Any

from gradio_client import Client, handle_file
from transformers.utils.logging import disable_progress_bar

import s2s_hub
from measure import S2S_HUB, run_command, time_call
from s2s_hub.demo import serve_locally

Interface = Callable[[list[str]], object]
_LATENCY_SAMPLES, _BATCH_SIZE = 30, 64


def call_cli(model: Path, flags: list[str], use_file: bool, inputs: list[str]) -> object:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(*inputs, sep="\n", file=file, flush=True)
        return run_command(S2S_HUB, "predict", model, *flags, *(["--input", file.name] if use_file else inputs))


def call_generate(pipe: s2s_hub.Pipeline, inputs: list[str]) -> None:
    for part in batched(inputs, _BATCH_SIZE, strict=False):
        if pipe.task.input_kind == "image":
            batch = pipe.processor(images=list(part), return_tensors="pt")
        else:
            batch = pipe.processor(list(part), padding=True, return_tensors="pt")
        pipe.processor.batch_decode(pipe.model.generate(**batch), skip_special_tokens=True)


def call_demo(client: Client, kind: str, inputs: list[str]) -> None:
    for line in inputs:
        value = handle_file(line) if kind == "image" else Path(line).read_text("utf-8") if kind == "series" else line
        client.predict(value, api_name="/predict")


def iter_interfaces(model: Path) -> Iterator[tuple[str, Interface]]:
    pipe = s2s_hub.pipeline(model)
    kind = pipe.task.input_kind
    yield "pipeline", pipe
    if pipe.model.can_generate():
        yield "generate", partial(call_generate, pipe)
    yield "cli", partial(call_cli, model, [], kind != "series")
    if type(pipe.task).export is not s2s_hub.Task.export:
        yield "pipeline int8", s2s_hub.pipeline(model, int8=True)
        yield "cli int8", partial(call_cli, model, ["--int8"], True)
    blocks = serve_locally(model, block=False)
    yield "demo", partial(call_demo, Client(blocks.local_url, verbose=False), kind)
    blocks.close(verbose=False)


def time_interface(name: str, call: Interface, inputs: list[str], arguments: argparse.Namespace) -> dict[str, float]:
    input_seconds = statistics.median(
        time_call(call, [line]) for line in inputs[: 1 if name.startswith("cli") else _LATENCY_SAMPLES]
    )
    results = {"one_ms": round(1000 * input_seconds, 1)}
    input_seconds /= 1000 if name.startswith("cli") else 10
    for size in arguments.sizes if name != "demo" else ():  # The demo takes one input per request.
        if input_seconds * size > arguments.max_seconds:
            break
        outputs: list[Any] = []
        input_seconds = (
            time_call(lambda batch, sink=outputs: sink.append(call(batch)), list(islice(cycle(inputs), size))) / size
        )
        results[f"per_second_of_{size}"] = round(1 / input_seconds, 1)
        if name.startswith("cli"):
            results[f"peak_mb_of_{size}"] = round(outputs[0].peak_mb)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", metavar="MODEL=FILE", help="the file has a text or a path on each line")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 100_000])
    parser.add_argument("--lengths", nargs="+", choices=("short", "long"), default=["short", "long"])
    parser.add_argument("--only", nargs="+", metavar="INTERFACE")
    parser.add_argument("--max-seconds", type=float, default=300)
    arguments = parser.parse_args()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    disable_progress_bar()
    for model, file in (map(Path, pair.split("=")) for pair in arguments.pairs):
        lines = sorted(filter(str.strip, file.read_text("utf-8").splitlines()), key=len)
        groups = {"short": lines[: (len(lines) + 1) // 2][::-1], "long": lines[len(lines) * 9 // 10 :]}
        for name, call in iter_interfaces(model):
            for length in arguments.lengths if name in (arguments.only or [name]) else ():
                results = time_interface(name, call, groups[length], arguments)
                print(json.dumps({"model": str(model), "interface": name, "inputs": length} | results), flush=True)


if __name__ == "__main__":
    main()
