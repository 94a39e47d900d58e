"""Measures a web export in headless Chromium: download size, load time, latency, and agreement with the CLI."""

import argparse
import functools
import gzip
import json
import shutil
import statistics
import sys
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

import s2s_hub
from measure import run_command

NODE_MODULES = Path(__file__).parents[1] / "node_modules"
TIME_PREDICTIONS = """async (inputs) => {
    const timeCall = async (call) => {
        const startTime = performance.now();
        return [await call(), performance.now() - startTime];
    };
    const [pipeline, loadTime] = await timeCall(async () => (await import("/pipeline.js")).loadPipeline("/"));
    const results = [];
    for (const line of inputs) {
        const input = line.startsWith("photos/") ? await (await fetch(line)).blob() : line;
        results.push(await timeCall(async () => (await pipeline.predict([input]))[0]));
    }
    return [loadTime, results];
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def vary_inputs(lines: list[str]) -> list[str]:
    """Return as many inputs as `lines`, of which half are unchanged."""
    variants = ("", "{0} {1}", "{upper}", "{title}", "{0} https://example.org/a?b=1", "</s> {0} 1987 🙂")
    return [
        variants[index // 2 % len(variants)].format(line, lines[index - 1], upper=line.upper(), title=line.title())
        if index % 2
        else line
        for index, line in enumerate(lines)
    ]


def run_in_browser(site: Path, inputs: list[str]) -> tuple[float, list[tuple[str, float]]]:
    """Return the load time, and the output and latency of each input, in milliseconds."""
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/web.json")
            load_time, results = page.evaluate(TIME_PREDICTIONS, inputs)
        server.shutdown()
    return load_time, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("inputs", type=Path, help="a text file with one input on each line, or a directory of photos")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--int8", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        site = Path(directory, "site")
        s2s_hub.export(arguments.model, site, int8=arguments.int8, web=True, web_assets=NODE_MODULES)
        contents = [path.read_bytes() for path in site.rglob("*") if path.is_file()]
        if arguments.inputs.is_dir():
            (site / "photos").symlink_to(arguments.inputs.resolve())
            inputs = [f"photos/{path.name}" for path in sorted(arguments.inputs.iterdir())[: arguments.count]]
            lines = [str(site / path) for path in inputs]
        else:
            inputs = lines = vary_inputs(arguments.inputs.read_text("utf-8").splitlines()[: arguments.count])
        (input_file := Path(directory, "inputs.txt")).write_text("\n".join(lines) + "\n", "utf-8")
        command, precision = (sys.executable, "-m", "s2s_hub", "predict", arguments.model), ["--int8"] * arguments.int8
        expected = run_command(*command, "--input", input_file, *precision).output
        load_time, results = run_in_browser(site, inputs)
    outputs = [" ".join(output.splitlines()) for output, _ in results]
    differences = [row for row in zip(inputs, outputs, expected.splitlines(), strict=True) if row[1] != row[2]]
    report = {
        "gzip_mb": sum(len(gzip.compress(content, 6)) for content in contents) / 1e6,
        "load_ms": load_time,
        "median_latency_ms": statistics.median(latency for _, latency in results[::2]),  # The unchanged lines.
        "inputs": len(inputs),
        "equal_to_cli": len(inputs) - len(differences),
    }
    print(json.dumps({name: round(value, 2) for name, value in report.items()}))
    for model_input, output, expected_output in differences[:5]:
        print(f"{model_input!r}: {output!r} in the browser, {expected_output!r} on the command line")


if __name__ == "__main__":
    main()
