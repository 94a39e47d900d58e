"""Runs web exports in headless Chromium, from a static server on loopback."""

import functools
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

import s2s_hub
from support.paths import PROJECT_DIRECTORY

NODE_MODULES = PROJECT_DIRECTORY / "node_modules"
_CHROMIUM_FLAGS = ["--js-flags=--liftoff-only"]  # Optimizing the WebAssembly costs more than these tests run for.
EDGE_CASES = [
    *("", "   ", "\n", " red cat. ", "red </s> cat <pad>.", "<s>", "RED CAT RUNS.", "Red Cat Runs", "good", "1987"),
    *("Red cat runs. Blue dog eats.\n\nGreen cat", "red\tcat\u00a0runs\r\nblue dog", "\ufeffred\x85cat\x1f"),
    *("see https://example.org/a?b=1 or a@example.org", "<b>red</b> %s {name}", "猫 🙂 𝒜 é e\u0301 İ ΟΔΟΣ ß"),
    *("don’t, well-known 2,500.5 $3", "constructor __proto__", "cat " * 30),
]


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def export_site(model_directory, output_directory, **options):
    return s2s_hub.export(model_directory, output_directory, web=True, web_assets=NODE_MODULES, **options)


@contextmanager
def open_site(directory, path="web.json", **page_options):
    """Yield a browser page at `path`. A request to another server is blocked, and fails the test."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_QuietHandler, directory=directory))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url, external_urls = f"http://127.0.0.1:{server.server_port}/", []
    try:
        with sync_playwright() as playwright:
            context = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=_CHROMIUM_FLAGS
            ).new_context(**page_options)
            context.set_default_timeout(120_000)
            context.route(
                re.compile(f"^(?!{url})https?:"),
                lambda route: (external_urls.append(route.request.url), route.abort()),
            )
            page = context.new_page()
            page.goto(url + path)
            yield page
    finally:
        server.shutdown()
        server.server_close()
    assert not external_urls


def serve_cdn(page, suffix=b""):
    """Answer the page's requests to the CDN from node_modules, with `suffix` appended to each file."""

    def fulfill(route):
        path = re.sub(r"(?<!/)@[^/]+", "", route.request.url).partition("/npm/")[2]
        route.fulfill(body=(NODE_MODULES / path).read_bytes() + suffix, headers={"Access-Control-Allow-Origin": "*"})

    page.context.route(re.compile("^https:"), fulfill)


def call_pipeline(page, method, *arguments):
    """Call a method of the pipeline that the site's pipeline.js loads."""
    script = """async ([method, args]) => {
        window.pipeline ??= await (await import("/pipeline.js")).loadPipeline("/");
        return pipeline[method](...args);
    }"""
    return page.evaluate(script, [method, list(arguments)])


def assert_browser_matches(page, reference_directory, inputs, **options):
    """Compare the site's outputs, confidences and warning counts with those of the Python pipeline."""
    expected_lists = s2s_hub.pipeline(reference_directory).predict(inputs, **options)
    actual_lists = call_pipeline(page, "predictDetails", inputs, options)
    for model_input, actual, expected in zip(inputs, actual_lists, expected_lists, strict=True):
        assert [(item["output"], item["confidence"], len(item["warnings"])) for item in actual] == [
            (item.output, pytest.approx(item.confidence, abs=2e-3), len(item.warnings)) for item in expected
        ], f"{model_input!r}"
