"""The demo's server, as a client sees it."""

import gzip
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from huggingface_hub import SpaceCard

import s2s_hub
from s2s_hub import demo
from support.images import draw_photos
from support.paths import PROJECT_DIRECTORY
from support.synthetic_data import build_messages, generate_reversed_words, generate_unseen_pairs

SPACES = PROJECT_DIRECTORY / "spaces"


@contextmanager
def start_server(*command, **options):
    """Run `command`, and yield a client of the demo that it starts."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            log = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", log)):
                line = process.stderr.readline()
                assert line, log
                log += line
            yield Client(address[0], verbose=False)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def blocks(translation_model_directory, captioner_directory, dialogue_model_directory):
    yield (
        blocks := demo.serve_locally(
            translation_model_directory, captioner_directory, dialogue_model_directory, block=False
        )
    )
    blocks.close()


@pytest.fixture
def client(blocks):
    return Client(blocks.local_url, verbose=False)


def predict_file(client, path, do_sample=False):
    return client.predict(handle_file(path), 1, do_sample, 2, 1, api_name="/predict_files")


def test_command_serves_concurrent_clients(translation_model_directory):
    sources = [source for source, _ in generate_unseen_pairs(generate_reversed_words, 16)]
    with (
        start_server(sys.executable, "-m", "s2s_hub", "demo", translation_model_directory) as client,
        ThreadPoolExecutor(16) as pool,
    ):
        outputs = list(pool.map(lambda source: client.predict(source, api_name="/predict"), sources))
    assert outputs == s2s_hub.pipeline(translation_model_directory)(sources)


def test_each_kind_of_input_has_an_endpoint(client, tmp_path):
    photo = handle_file(tmp_path / draw_photos(tmp_path, 1, seed=1)[0][0])
    assert client.predict(photo, api_name="/predict_2") == "A green ball lies on black."
    assert client.predict("I like red, not dog.", api_name="/predict_3") == "Ok."
    chat = build_messages("I like red, not dog.", "Ok.", "What's my favourite?")
    assert client.predict(chat, api_name="/predict_3") == "You like red."


def test_server_enforces_limits(blocks, client, tmp_path):
    for value, name in (("a" * 10_001, "/predict"), (build_messages("a" * 10_001), "/predict_3")):
        with pytest.raises(AppError, match="up to 10,000 characters"):
            client.predict(value, api_name=name)
    assert "from 1 to 16" in client.predict("red cat runs.", 60, False, 1, 1, api_name="/update_output")[1]
    (tmp_path / "many.txt").write_text("a\n" * 10_001)
    assert "10,000 lines" in predict_file(client, tmp_path / "many.txt")[1]
    (tmp_path / "small.GZ").write_bytes(gzip.compress(b"a"))
    assert "Unpack" in predict_file(client, tmp_path / "small.GZ")[1]
    upload = httpx2.post(f"{blocks.local_url}gradio_api/upload", files={"files": bytes(51 << 20)})
    assert upload.status_code == 413
    assert httpx2.get(blocks.local_url, headers={"Host": "elsewhere.test"}).status_code == 400
    assert (blocks.server_name, blocks.analytics_enabled, blocks._queue.max_size) == ("127.0.0.1", False, 64)


def test_batch_upload_keeps_lines_aligned_and_names_an_invalid_line(client, tmp_path):
    (tmp_path / "in.txt").write_bytes(b"\xef\xbb\xbfred cat runs.\r\n\r\nblue dog sees.")
    text_path, table_path = map(Path, predict_file(client, tmp_path / "in.txt")[0]["value"])
    assert text_path.read_text() == "runs cat red.\n\nsees dog blue.\n"
    assert re.search(r"\nred cat runs\.,runs cat red\.,[01]\.\d", table_path.read_text())
    (tmp_path / "in.csv").write_text("id,source\n1,red cat runs.\n2,blue dog sees.\n")
    assert (
        Path(predict_file(client, tmp_path / "in.csv")[0]["value"][0]).read_text() == "runs cat red.\nsees dog blue.\n"
    )
    (tmp_path / "in.txt").write_bytes(b"fine\ncaf\xe9\n")
    downloads, message = predict_file(client, tmp_path / "in.txt")
    assert downloads["value"] is None
    assert ">in.txt, line 2" in message


def test_batch_upload_applies_the_search_controls(client, tmp_path):
    (tmp_path / "in.txt").write_text("I like my\n" * 50)
    for do_sample in (False, True):
        text_path = predict_file(client, tmp_path / "in.txt", do_sample)[0]["value"][0]
        assert (len(set(Path(text_path).read_text().splitlines())) > 1) == do_sample


def test_attention_follows_the_reversal_sentence_by_sentence(translation_model_directory):
    pipe, text = s2s_hub.pipeline(translation_model_directory), "red cat runs.\nblue dog sees 猫."
    first, second = pipe.task.align(pipe.model, pipe.processor, text, pipe.predict(text)[0][0])
    assert (first.inputs, first.outputs) == (["red", "cat", "runs", "."], ["runs", "cat", "red."])
    assert [first.inputs[row.index(max(row))] for row in first.weights[:2]] == ["runs", "cat"]
    assert second.inputs == ["blue", "dog", "sees", "猫", "."]


def test_stream_ends_with_the_beam_search_output(dialogue_model_directory):
    partial_outputs = list(
        s2s_hub.pipeline(dialogue_model_directory).stream(
            build_messages("I like red, not dog.", "Ok.", "What's my favourite?")
        )
    )
    assert (partial_outputs[0], partial_outputs[-1]) == ("You", "You like red.")


def test_the_local_demo_does_not_start_in_a_space(cli, translation_model_directory, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "owner/m")
    assert "In a Space" in cli("demo", translation_model_directory, "--train")[2]


def test_error_names_a_port_in_use(cli, blocks, translation_model_directory):
    assert f"port {blocks.server_port}" in cli("demo", translation_model_directory, "--port", blocks.server_port)[2]


@pytest.mark.parametrize(
    ("name", "fixture"),
    [
        ("translation", "translation_model_directory"),
        ("captioning", "captioner_directory"),
        ("chat", "dialogue_model_directory"),
    ],
)
def test_a_pushed_space_starts_where_this_package_is_not_installed(
    name, fixture, request, cli, hub, bare_python, tmp_path
):
    model, photo = request.getfixturevalue(fixture), tmp_path / draw_photos(tmp_path, 1, seed=1)[0][0]
    example = photo if name == "captioning" else "I like red, not dog."
    assert cli("push", model, "owner/m", "--space", "--template", SPACES / name, "--example", example)[0] == 0
    space = tmp_path / "space"
    for path, content in hub.repositories["space"]["owner/m"].files.items():
        (space / path).parent.mkdir(parents=True, exist_ok=True)
        (space / path).write_bytes(content)
    card = SpaceCard.load(space / "README.md").data
    assert card.sdk == "gradio"

    with start_server(*bare_python, card.app_file, cwd=space, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as client:
        value = handle_file(photo) if name == "captioning" else example
        assert client.predict(value, api_name="/predict") == s2s_hub.pipeline(model)(example)
        components = client.config["components"]
    assert [len(component["props"]["samples"]) for component in components if component["type"] == "dataset"] == [1]
    assert "Train" not in str(
        [component["props"].get("value") for component in components if component["type"] == "button"]
    )
