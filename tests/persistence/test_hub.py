import json
import re
import socket

import pytest
import transformers
from huggingface_hub import constants

import s2s_hub
from support.hub_server import READER, WRITER, HttpError, Repository
from support.paths import SAVED_DIRECTORY
from support.synthetic_data import write_pairs

SOURCE, TARGET = "red cat runs.", "runs cat red."


def test_commands_accept_hub_ids_and_revisions_and_use_the_cache(
    cli, hub, translation_model_directory, dialogue_model_directory, tmp_path, monkeypatch
):
    s2s_hub.push(dialogue_model_directory, "owner/m")
    s2s_hub.push(translation_model_directory, "owner/m")
    assert "chat_template.jinja" not in hub.get_files()
    first = hub.repositories["model"]["owner/m"].get_sha(1)
    assert s2s_hub.pipeline("owner/m", revision=first).task.name == "dialogue"
    test = write_pairs(tmp_path / "test.tsv", [(SOURCE, TARGET)])
    assert json.loads(cli("evaluate", "owner/m@main", "--test", test, "--json")[1])["exact_match"] == 100
    arguments = (
        "--train",
        translation_model_directory.parent / "train.tsv",
        "--output",
        tmp_path / "tuned",
        "--max-steps",
        1,
    )
    assert cli("train", "translation", "--from", "owner/m", *arguments)[0] == 0
    assert cli("push", f"owner/m@{first}", "owner/copy")[0] == 0

    hub.down = True
    assert cli("predict", "owner/m", SOURCE)[1] == TARGET + "\n"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert cli("predict", "owner/m", SOURCE)[1] == TARGET + "\n"
    assert s2s_hub.pipeline(f"owner/m@{first}").task.name == "dialogue"


def test_loaders_run_no_remote_code(hub, translation_model_directory, tmp_path):
    s2s_hub.push(translation_model_directory, "owner/m")
    files = hub.get_files()
    for name in [*(name for name in files if name.endswith(".py")), "custom_generate/generate.py"]:
        files[name] = b"raise SystemExit('This code was run.')"
    assert s2s_hub.pipeline("owner/m")(SOURCE) == TARGET
    assert not [name for name in hub.fetched if name.endswith(".py")]
    assert transformers.pipeline("s2s-hub", model="owner/m")(SOURCE) == [{"translation_text": TARGET}]


@pytest.mark.parametrize(
    ("token", "command", "message"),
    [
        ("", "push MODEL owner/m", "needs a token.*hf auth login"),
        ("hf_expired", "push MODEL owner/m", "does not accept your token"),
        (READER, "push MODEL owner/m", "no access to owner/m.*write token"),
        (WRITER, "push MODEL other/m", "no access to other/m"),
        (WRITER, "push MODEL a/b/c", "not a Hub id"),
        (WRITER, "push MODEL owner/bert", "holds a model that is not from s2s-hub"),
        (WRITER, "push MODEL owner/m --example hello", "go with --space"),
        (WRITER, "push nothing owner/m", "no model directory nothing"),
        ("", "predict owner/bert text", "private and you have no token"),
        (WRITER, "predict other/private text", "your token has no access"),
        (WRITER, "predict owner/bert text", "not trained by s2s-hub"),
        (WRITER, "predict owner/bert@v9 text", "no branch, tag or commit 'v9'"),
        (WRITER, "predict owner/poems text", "Install 's2s-poems'"),
        ("down", "predict owner/bert text", "nor in the cache. The Hub cannot be reached"),
        ("down", "push MODEL owner/m", "The Hub cannot be reached"),
    ],
)
def test_each_hub_error_has_its_own_message(
    token, command, message, cli, hub, translation_model_directory, monkeypatch
):
    poems = {"model_type": "s2s_hub_seq2seq", "task": "poems", "task_distribution": "s2s-poems"}
    hub.repositories["model"] |= {
        name: Repository(True, [{"config.json": json.dumps(config).encode(), "model.safetensors": b"large"}])
        for name, config in {"owner/bert": {"model_type": "bert"}, "other/private": {}, "owner/poems": poems}.items()
    }
    hub.down = token == "down"
    monkeypatch.setenv("HF_TOKEN", token)
    status, _, err = cli(*(translation_model_directory if word == "MODEL" else word for word in command.split()))
    assert status == 1
    assert re.search(message, err.splitlines()[-1]), err
    assert "owner/m" not in hub.repositories["model"]
    assert "model.safetensors" not in hub.fetched


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (HttpError(403, "StorageLimitReached", "Recharge"), "storage quota.*Recharge"),
        (HttpError(403, message="Private repository storage limit reached"), "storage quota"),
        (HttpError(402, message="This needs a Team plan"), "paid plan.*Team plan"),
        (HttpError(429), "rate limit"),
    ],
)
def test_http_errors_name_their_cause(error, message, cli, hub):
    hub.errors["/commit/|/api/models/other"] = error
    assert re.search(message, cli("push", SAVED_DIRECTORY / "forecaster-1", "owner/m")[2])
    assert re.search(message, cli("predict", "other/m", "text")[2])


def test_silent_hub_times_out_and_falls_back_to_the_cache(cli, hub, monkeypatch):
    s2s_hub.push(SAVED_DIRECTORY / "classifier-1", "owner/m")
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)  # It overflows a socket's timeout.
    assert cli("predict", "owner/m", "dreadful")[1] == "007\n"
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{silent_server.getsockname()[1]}")
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
        assert cli("predict", "owner/m", "dreadful")[1] == "007\n"
        assert "timed out" in cli("predict", "owner/other", "dreadful")[2]
        assert "timed out" in cli("push", SAVED_DIRECTORY / "classifier-1", "owner/m")[2]
