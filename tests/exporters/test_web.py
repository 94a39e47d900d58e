"""pipeline.js and the page, in Chromium."""

import json
import shutil

import pytest
from PIL import Image
from playwright.sync_api import Error, expect

import s2s_hub
from s2s_hub import UserError
from s2s_hub.exporters import web
from s2s_hub.exporters.web_modules import find_task_module
from s2s_hub.tasks import registry
from support.images import draw_photos
from support.paths import PROJECT_DIRECTORY, SAVED_DIRECTORY
from support.synthetic_data import build_messages
from support.web import (
    EDGE_CASES,
    NODE_MODULES,
    assert_browser_matches,
    call_pipeline,
    export_site,
    open_site,
    serve_cdn,
)

pytest.importorskip("onnxruntime", reason="It has no build for this Python.")

MARKUP = "<img src=x onerror=window.ran=1>"
CLASSIFIER = SAVED_DIRECTORY / "classifier-1"
LIBRARIES = json.loads((PROJECT_DIRECTORY / "s2s_hub" / "exporters" / "web_libraries.json").read_text())
expect.set_options(timeout=60_000)


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_text_page_and_pipeline(translation_model_directory, tmp_path):
    site = export_site(translation_model_directory, tmp_path / MARKUP)
    with open_site(site, "") as page:
        expect(page.locator("h1")).to_have_text(MARKUP)
        page.locator("#input").fill("red cat runs.")
        expect(page.locator("#output")).to_have_text("runs cat red.")
        expect(page.locator("#confidence")).to_contain_text("% confidence")
        expect(page.locator("#alternatives li")).to_have_count(3)
        expect(page.locator("#attention th[scope=row]")).to_contain_text(["runs", "cat", "red"])
        assert len(page.workers) == 1

        page.locator("#input").fill("red " * 30_000)
        expect(page.get_by_role("alert")).to_contain_text("characters")
        expect(page.locator("#output")).to_be_empty()
        page.locator("#input").fill(f"red {MARKUP} cat runs and blue dog eats and green cat runs and red dog eats.")
        expect(page.locator("#output")).to_contain_text(MARKUP)
        expect(page.locator("#attention table")).to_be_visible()
        assert page.evaluate("window.ran") is None
        assert_fits_a_phone(page)

        (tmp_path / "lines.txt").write_text("red cat runs.\r\n\r\nblue dog eats.\r\n", "utf-8-sig")
        page.get_by_label("Text file").set_input_files(tmp_path / "lines.txt")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert download.value.path().read_text() == "runs cat red.\n\neats dog blue.\n"
        (tmp_path / "wide.txt").write_text("red cat runs.", "utf-16")
        page.get_by_label("Text file").set_input_files(tmp_path / "wide.txt")
        expect(page.get_by_role("alert")).to_contain_text("wide.txt is not UTF-8")

        assert call_pipeline(page, "predict", ["red cat runs.", ""]) == ["runs cat red.", ""]
        for options in ({}, {"num_beams": 1, "max_new_tokens": 3}, {"n_best": 2}, {"min_confidence": 0.5}):
            assert_browser_matches(page, site, EDGE_CASES, **options)
        for inputs, options, message in (
            (["a"], {"do_sample": True}, "no option do_sample"),
            (["a"], {"num_beams": 0}, "num_beams must be an integer"),
            ("a", {}, "must be an array"),
            ([3], {}, "takes text"),
        ):
            with pytest.raises(Error, match=message):
                call_pipeline(page, "predict", inputs, options)


def test_chat_page_and_pipeline(dialogue_model_directory, tmp_path):
    conversation = build_messages("I like red, not dog.", "Ok.", "What's my favourite?")
    with open_site(export_site(dialogue_model_directory, tmp_path / "site"), "") as page:
        for message in (conversation[0]["content"], " ", conversation[2]["content"]):
            page.get_by_label("Message").fill(message)
            page.keyboard.press("Enter")
        expect(page.locator(".assistant").last).to_contain_text("You like red.")
        expect(page.locator("#messages li")).to_have_count(4)
        assert_fits_a_phone(page)
        page.get_by_role("button", name="New chat").click()
        expect(page.locator("#messages li")).to_have_count(0)
        long_conversation = build_messages("a", "b", "c🙂 " * 70, "I  like\tcat.", "What's my favourite?")
        inputs = [*EDGE_CASES, conversation, [{"role": "system", "content": "x"}, *long_conversation]]
        assert_browser_matches(page, tmp_path / "site", inputs)


def test_label_page_and_int8_pipeline(tmp_path):
    with open_site(export_site(CLASSIFIER, tmp_path / "site", int8=True), "") as page:
        page.locator("#input").fill("dreadful")
        expect(page.locator("#output")).to_have_text("007")
        expect(page.locator("#attention span")).to_have_text(["dreadful"])
        pipe, text = s2s_hub.pipeline(CLASSIFIER), "the dreadful film"
        (expected,) = pipe.task.align(pipe.model, pipe.processor, text, prediction := pipe.predict(text)[0][0])
        (actual,) = call_pipeline(page, "align", text, {"output": prediction.output})
        assert actual["weights"][0] == pytest.approx(expected.weights[0], abs=0.1)
        assert_browser_matches(page, tmp_path / "site", EDGE_CASES)


def test_photo_page_matches_python(captioner_directory, tmp_path):
    site = export_site(captioner_directory, tmp_path / "site")
    names = [name for name, *_ in draw_photos(site, 18, seed=1)]
    exif = Image.Exif()
    exif[0x0112] = 6  # Rotated by 90 degrees.
    Image.open(site / names[0]).resize((480, 400)).save(site / "rotated.jpg", exif=exif)
    transparent = Image.new("RGBA", (48, 40))
    transparent.paste("blue", (10, 8, 36, 32))
    transparent.save(site / "transparent.png")
    names += ["rotated.jpg", "transparent.png"]
    expected = s2s_hub.pipeline(captioner_directory)([site / name for name in names])
    with open_site(site, "") as page:
        page.locator("#photo").set_input_files(site / names[0])
        expect(page.locator("#output")).to_have_text(expected[0])
        expect(page.locator("#preview")).to_be_visible()
        page.locator("#photo").set_input_files(site / "config.json")
        expect(page.get_by_role("alert")).to_contain_text("cannot read that file as an image")
        script = """async (names) => {
            const pipeline = await (await import("/pipeline.js")).loadPipeline();
            return pipeline.predict(await Promise.all(names.map(async (name) => (await fetch(name)).blob())));
        }"""
        assert page.evaluate(script, names) == expected
    assert len(set(expected)) > 2


def test_cdn_libraries_are_pinned_and_verified(tmp_path):
    pins = json.loads((PROJECT_DIRECTORY / "package.json").read_text())["dependencies"]
    site = s2s_hub.export(CLASSIFIER, tmp_path / "site", web=True)
    assert not (site / "vendor").exists()
    for name, entry in json.loads((site / "web.json").read_text())["libraries"].items():
        package, path = LIBRARIES[name]["package"], LIBRARIES[name]["path"]
        assert entry["url"].endswith(f"/{package}@{pins[package]}/{path}")
        file = NODE_MODULES / package / path
        assert (entry["integrity"], entry["bytes"]) == (web.compute_integrity(file), file.stat().st_size)

    with open_site(site) as page:
        serve_cdn(page, suffix=b" ")
        with pytest.raises(Error, match="integrity check"):
            call_pipeline(page, "predict", ["dreadful"])
        serve_cdn(page)
        assert call_pipeline(page, "predict", ["dreadful"]) == ["007"]


def test_unsupported_web_exports_are_refused(translation_model_directory, tmp_path):
    with pytest.raises(UserError, match="forecasting model has no web export"):
        s2s_hub.export(SAVED_DIRECTORY / "forecaster-1", tmp_path / "site", web=True)
    with pytest.raises(UserError, match="lacks onnxruntime-web"):
        s2s_hub.export(CLASSIFIER, tmp_path / "site", web=True, web_assets=tmp_path)
    with pytest.raises(UserError, match="goes with --web"):
        s2s_hub.export(CLASSIFIER, tmp_path / "site", web_assets=NODE_MODULES)
    sampling = shutil.copytree(translation_model_directory, tmp_path / "sampling")
    config = json.loads((sampling / "generation_config.json").read_text())
    (sampling / "generation_config.json").write_text(json.dumps(config | {"repetition_penalty": 1.5}))
    with pytest.raises(UserError, match="repetition_penalty"):
        s2s_hub.export(sampling, tmp_path / "site", web=True)
    assert not (tmp_path / "site").exists()


def test_subclass_inherits_browser_code_unless_it_changes_prediction():
    base_class = type(registry.load_task("summarization"))
    plain, splitting = (type("Custom", (base_class,), members)("custom", "x") for members in ({}, {"split": None}))
    assert find_task_module(plain).as_posix() == "s2s_hub/text/task.js"
    with pytest.raises(UserError, match="no JavaScript version"):
        find_task_module(splitting)
