"""Each page of the demo, in headless Chromium."""

import json
import re
import shutil
import threading
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

import s2s_hub
from s2s_hub import demo
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.persistence.layout import VALIDATION_PREDICTIONS_PATH
from support.images import draw_photos
from support.paths import SAVED_DIRECTORY
from support.series import generate_seasonal_series
from support.synthetic_data import generate_spelled_digits

MARKUP = "<script>window.ran=1</script> <s>a</s> **b** <img src=x onerror=window.ran=1> ${1+1} {{c}} $$d$$"
SAVED_MODELS = [SAVED_DIRECTORY / name for name in ("lm-1", "classifier-1", "forecaster-1")]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def base_url(translation_model_directory, captioner_directory, dialogue_model_directory):
    blocks = demo.serve_locally(
        translation_model_directory,
        translation_model_directory,
        captioner_directory,
        dialogue_model_directory,
        *SAVED_MODELS,
        train=True,
        block=False,
    )
    yield blocks.local_url
    blocks.close()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_tab(browser, base_url):
    """Open a tab in a new session, and assert that it makes no external request and executes no typed markup."""
    pages, external_requests = [], []

    def open_page(name, width=1280):
        pages.append(page := browser.new_page(viewport={"width": 1280, "height": 900}))
        page.route(
            lambda url: not url.startswith(base_url),
            lambda route: (external_requests.append(route.request.url), route.abort()),
        )
        page.goto(base_url)
        page.get_by_role("tab", name=name).click()
        page.set_viewport_size({"width": width, "height": 900})
        return page, page.get_by_role("tabpanel").filter(visible=True)

    yield open_page
    assert [page.evaluate("window.ran") for page in pages] == [None] * len(pages)
    assert not external_requests
    for page in pages:
        page.close()


def send_message(tab, text):
    tab.get_by_placeholder("Write a message").fill(text)
    tab.get_by_placeholder("Write a message").press("Enter")


def test_typing_updates_outputs_attention_and_scores_of_two_models(open_tab):
    page, tab = open_tab("Translation", width=390)
    tab.get_by_role("textbox", name="Input").press_sequentially("red cat runs.")
    for name in ("model (1)", "model (2)"):
        expect(tab.get_by_role("textbox", name=name)).to_have_value("runs cat red.")
    details = tab.locator(".s2s-details").first
    expect(details.locator("th[scope=col]")).to_have_text(["red", "cat", "runs", "."])
    expect(details.locator("li data")).to_have_count(3)
    expect(details.get_by_text("Scroll sideways")).to_be_hidden()
    expect(tab.get_by_role("meter")).to_have_count(2)
    expect(tab.locator(".s2s-about").first).to_contain_text("bleu")
    expect(tab.locator(".s2s-about").first.locator(".s2s-line")).to_have_count(2)

    tab.get_by_role("textbox", name="Input").fill(MARKUP + " 猫 кот.")
    expect(details.locator("tr").first).to_contain_text("猫кот")
    header_text = "".join(details.locator("tr:has(th[scope=col])").all_text_contents())
    assert "".join(MARKUP.partition("</script>")[2].split()) in "".join(header_text.split())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    expect(details.get_by_text("Scroll sideways").first).to_be_visible()

    tab.get_by_role("textbox", name="Input").fill(long_text := "red " * 2600)
    expect(tab.get_by_role("alert").first).to_contain_text("this one has 10,400")
    expect(tab.get_by_role("textbox", name="Input")).to_have_value(long_text)
    expect(tab.get_by_role("textbox", name="model (1)")).to_have_value("")


def test_caption_has_an_attention_region_for_each_word(open_tab, tmp_path):
    _, tab = open_tab("Captioning")
    tab.locator("input[type=file]").first.set_input_files(tmp_path / draw_photos(tmp_path, 1, seed=1)[0][0])
    expect(tab.get_by_role("textbox", name="Output")).to_have_value("A green ball lies on black.")
    expect(tab.locator("figcaption")).to_have_text(["A", "green", "ball", "lies", "on", "black."])

    for name in ("invalid.jpg", "photo.heic"):
        tab.get_by_label("Remove Image").click()
        expect(tab.get_by_role("alert")).to_have_count(0)
        (tmp_path / name).write_bytes(b"not an image")
        tab.locator("input[type=file]").first.set_input_files(tmp_path / name)
        expect(tab.get_by_role("alert")).to_contain_text(name)


def test_chat_history_is_per_session(open_tab):
    tabs = {word: open_tab("Dialogue")[1] for word in ("red", "fish")}
    for word, tab in tabs.items():
        send_message(tab, f"I like {word}, not dog.")
        expect(tab.get_by_test_id("bot")).to_have_text(["Ok."])
    for word, tab in tabs.items():
        send_message(tab, "What's my favourite?")
        expect(tab.get_by_test_id("bot")).to_have_text(["Ok.", f"You like {word}."])
    send_message(tab, MARKUP)
    expect(tab.get_by_test_id("user").last).to_have_text(MARKUP)


def test_chat_keeps_messages_sent_while_busy_and_clears_for_good(open_tab, monkeypatch):
    released, stream = threading.Event(), DemoModel.stream
    monkeypatch.setattr(DemoModel, "stream", lambda *args, **options: released.wait(60) and stream(*args, **options))
    _, tab = open_tab("Dialogue")
    messages = ["I like red, not dog.", "What's my favourite?"]
    for message in messages:
        send_message(tab, message)
        expect(tab.get_by_test_id("user").last).to_contain_text(message)
    released.set()
    expect(tab.get_by_test_id("bot")).to_have_text(["Ok.", "You like red."])

    send_message(tab, "")
    send_message(tab, long_text := "a" * 10_001)
    expect(tab.get_by_role("alert")).to_contain_text("up to 10,000 characters")
    expect(tab.get_by_placeholder("Write a message")).to_have_value(long_text)
    expect(tab.get_by_test_id("user")).to_have_text(messages)

    released.clear()
    send_message(tab, "I like cat, not dog.")
    expect(tab.get_by_test_id("user")).to_have_count(3)
    tab.get_by_label("Clear").first.click()
    expect(tab.get_by_test_id("user")).to_have_count(0)
    released.set()
    tab.get_by_placeholder("Write a message").fill("I like fish, not dog.")
    tab.get_by_role("button", name="Send").click()
    expect(tab.get_by_test_id("user")).to_have_text(["I like fish, not dog."])
    expect(tab.get_by_test_id("bot")).to_have_text(["Ok."])


def fill_until_kept(field, value):
    """Gradio resets a field that is filled while it is still mounting the content of an accordion."""
    for _ in range(10):
        field.fill(value)
        field.page.wait_for_timeout(1000)
        if field.input_value() == value:
            return


def test_generation_samples_again_and_takes_a_typed_temperature(open_tab):
    page, tab = open_tab("Generation")
    output = tab.get_by_role("textbox", name="Output")
    tab.get_by_role("textbox", name="Input").fill("a..")
    expect(output).to_have_value(re.compile(r"^a\.\.[.abc\n]{20}"))
    first_sample = output.input_value()
    tab.get_by_role("button", name="Sample again").click()
    expect(output).not_to_have_value(first_sample)

    tab.get_by_role("button", name="Search").click()
    fill_until_kept(tab.get_by_label("number input for Temperature"), "0")
    expect(tab.get_by_role("alert")).to_have_text("“Temperature” must be from 0.1 to 2.")
    tab.get_by_label("number input for Temperature").fill("0.5")
    expect(output).to_have_value(re.compile(r"^a\.\."))
    expect(page.locator(".toast-body")).to_have_count(0)


def test_label_has_probabilities_and_word_weights(open_tab):
    _, tab = open_tab("Classification")
    tab.get_by_role("textbox", name="Input").fill("<s>a</s> dreadful cat")
    expect(tab.get_by_role("textbox", name="Output")).to_have_value("007")
    expect(tab.locator("mark")).to_have_text(["<s>a</s>", "dreadful", "cat"])
    expect(tab.locator("mark[style='--weight:1.0']")).to_have_text("dreadful")
    expect(tab.locator("li")).to_have_count(3)


def test_uploaded_series_is_plotted_and_typed_path_is_not_opened(open_tab, tmp_path):
    page, tab = open_tab("Forecasting", width=390)
    generate_seasonal_series(60).to_csv(tmp_path / "series.csv", index=False)
    tab.locator("input[type=file]").first.set_input_files(tmp_path / "series.csv")
    expect(tab.get_by_role("columnheader")).to_have_text(["date", "forecast", "low", "high"])
    expect(tab.get_by_role("cell").first).to_have_text("1985-01-01")
    expect(chart := tab.get_by_role("img", name="forecast").locator("path")).to_have_count(3)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    with page.expect_download() as download:
        tab.get_by_text("as CSV").click()
    assert download.value.path().read_text("utf-8-sig").startswith("date,forecast,low,high\n1985-01-01,")

    tab.get_by_role("textbox", name="Series").fill(str(tmp_path / "series.csv"))
    expect(tab.get_by_role("alert")).to_contain_text("the series")
    expect(tab.get_by_role("alert")).not_to_contain_text(" --")
    expect(chart).to_have_count(0)
    expect(tab.get_by_text("as CSV")).to_be_hidden()


def choose_option(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()
    expect(page.get_by_role("option")).to_have_count(0)  # The list fades out, and the next one may repeat its names.


def download_archive(page, link, directory):
    expect(link).to_be_visible(timeout=120_000)
    with page.expect_download() as download:
        link.click()
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(directory)
    return directory


def test_training_page_previews_trains_survives_a_reload_and_offers_the_model(open_tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = generate_spelled_digits(300, 0)
    rows = [f"{number},{words},{digits}\n" for number, (digits, words) in enumerate(pairs, 1)]
    (tmp_path / "pairs.csv").write_text("No.,Écrit,Chiffres\n" + "".join(rows), encoding="cp1252")
    page, tab = open_tab("Train your own")
    tab.locator("input[type=file]").first.set_input_files(tmp_path / "pairs.csv")
    choose_option(page, "Task", "Normalization")
    expect(tab.get_by_role("alert")).to_contain_text("“Encoding”")
    choose_option(page, "Encoding", "cp1252")
    choose_option(page, "Input column", "Chiffres")
    choose_option(page, "Output column", "Écrit")
    expect(tab.locator(".s2s-preview tbody tr").first.get_by_role("cell")).to_have_text(list(pairs[0]))

    tab.get_by_role("button", name="Train", exact=True).click()
    expect(tab.locator(".s2s-status")).to_contain_text("Reading the file")
    tab.get_by_role("button", name="Stop and keep").click()
    expect(tab.locator(".s2s-status")).to_contain_text("Stopped before training began")

    tab.get_by_role("button", name="Train", exact=True).click()
    training_line = tab.locator(".s2s-status .s2s-line").first
    expect(training_line).to_have_attribute("d", re.compile("(L.+){2}"), timeout=120_000)
    segment_count = training_line.get_attribute("d").count("L")
    page.reload()
    page.get_by_role("tab", name="Train your own").click()
    expect(training_line).to_have_attribute("d", re.compile(f"(L[^L]+){{{segment_count + 1}}}"))
    assert training_line.bounding_box()["width"] > 100
    tab.get_by_role("button", name="Stop and keep").dblclick()
    expect(tab.locator(".s2s-status")).to_contain_text("Finished after", timeout=120_000)
    expect(tab.get_by_role("log").locator("p").last).to_be_in_viewport()

    page.reload()
    page.get_by_role("tab", name="Train your own").click()
    (model_directory,) = (tmp_path / "runs").iterdir()
    expect(tab.get_by_role("combobox", name="Run")).to_have_value(model_directory.name)
    tab.get_by_role("textbox", name="Input", exact=True).fill("407")
    output = s2s_hub.pipeline(model_directory)("407")
    expect(tab.get_by_role("textbox", name="Output", exact=True)).to_have_value(output)
    lines = (model_directory / VALIDATION_PREDICTIONS_PATH).read_text().splitlines()
    error_count = sum(row["prediction"] != row["target"] for row in map(json.loads, lines))
    expect(tab.locator(".s2s-errors h2")).to_contain_text(f"{error_count} of {len(lines)} held-out")
    expect(tab.locator(".s2s-errors tbody tr")).to_have_count(error_count)

    unpacked = download_archive(page, tab.locator("a[download$='.zip']"), tmp_path / "python")
    assert s2s_hub.pipeline(unpacked / model_directory.name)("407") == output
    assert f"s2s-hub predict {model_directory.name}" in (unpacked / "README.txt").read_text()
    assert not list(unpacked.rglob("*.jsonl"))
    tab.get_by_role("button", name="Make a web page").click()
    unpacked = download_archive(page, tab.locator("a[download$='-web.zip']"), tmp_path / "web")
    assert (unpacked / f"{model_directory.name}-web" / "index.html").is_file()

    (tmp_path / "empty.csv").write_text("\n")
    tab.locator("input[type=file]").first.set_input_files(tmp_path / "empty.csv")
    choose_option(page, "Task", "Normalization")
    expect(tab.get_by_role("alert")).to_contain_text("empty.csv")
    tab.get_by_role("button", name="Train", exact=True).click()
    expect(tab.locator("a[download$='.zip']")).to_have_count(0)
    expect(tab.locator(".s2s-status").get_by_role("alert")).to_contain_text("empty.csv", timeout=120_000)
    choose_option(page, "Run", model_directory.name)
    expect(tab.locator(".s2s-errors")).to_be_visible()
