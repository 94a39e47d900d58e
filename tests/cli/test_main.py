import json
import math
import shlex
import socket
import subprocess
import sys

import pytest
import sacrebleu
from datasets import config as datasets_config
from huggingface_hub import constants

import s2s_hub
from support.synthetic_data import generate_reversed_words, generate_unseen_pairs, write_pairs


def test_help_and_plugins_import_no_heavy_library():
    for arguments in (["--help"], ["train", "--help"], ["plugins"]):
        command = [sys.executable, "-X", "importtime", "-m", "s2s_hub", *arguments]
        process = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
        assert "argparse" in imported
        assert not imported & {"torch", "transformers", "datasets", "numpy", "pydantic", "s2s_translation"}


def test_evaluate_agrees_with_sacrebleu_and_pair_scores(cli, translation_model_directory, tmp_path):
    pairs = [
        (source, source if index % 3 else target)
        for index, (source, target) in enumerate(generate_unseen_pairs(generate_reversed_words, 30))
    ]
    sources, targets = map(list, zip(*pairs, strict=True))
    scores = json.loads(
        cli("evaluate", translation_model_directory, "--test", write_pairs(tmp_path / "test.tsv", pairs), "--json")[1]
    )

    pipe = s2s_hub.pipeline(translation_model_directory)
    outputs = pipe(sources)
    loss = -sum(pipe.score(sources, targets)) / sum(map(len, pipe.processor(text_target=targets)["input_ids"]))
    expected = {
        "bleu": sacrebleu.corpus_bleu(outputs, [targets]).score,
        "chrf": sacrebleu.corpus_chrf(outputs, [targets]).score,
        "exact_match": 100 * sum(map(str.__eq__, outputs, targets, strict=True)) / 30,
        "loss": loss,
        "perplexity": math.exp(loss),
    }
    assert scores == pytest.approx(expected, rel=1e-3)


TRAIN = "train translation --train pairs.tsv --output new"
USER_ERRORS = [
    ("train translate --train pairs.tsv --output new", "Did you mean 'translation'?"),
    ("train translation --train nothing.tsv --output new", "There is no file nothing.tsv"),
    ("train translation --output new", "Give either --train FILE or --dataset NAME"),
    ("train translation --train pairs.tsv", "required: --output"),
    ("train translation --train pairs.tsv --output pairs.tsv/model", "cannot be written"),
    ("train translation --dataset pairs.tsv --output new", "Give it to --train"),
    ("train translation --dataset ./nothing --output new", "cannot be opened"),
    (f"{TRAIN} --set dropuot=0.1", "Did you mean 'dropout'?"),
    (f"{TRAIN} --set dropout=2", "dropout = '2' is not valid"),
    (f"{TRAIN} --set hidden_size=30", "attention_heads"),
    (f"{TRAIN} --recipe vanilla --set context=none", "has no access to the source"),
    (f"{TRAIN} --recipe bahdanu", "Did you mean 'bahdanau'?"),
    (f"{TRAIN} --set dropout", "KEY=VALUE"),
    (f"{TRAIN} --recipe nothing", "neither a file nor"),
    (f"{TRAIN} --recipe pairs.tsv", "not valid TOML"),
    (f"{TRAIN} --max-minutes 0", "must be above 0"),
    (f"{TRAIN} --from nothing", "no model directory nothing"),
    (f"{TRAIN} --source-column english", "no column 'english'"),
    ("predict nothing text", "no model directory nothing"),
    ("predict someone/nothing text", "while HF_HUB_OFFLINE is set"),
    ("predict . text", "no config.json"),
    ("predict . --input pairs.tsv --output pairs.tsv", "would replace the input"),
    ("predict . a --lookup pairs.tsv --output pairs.tsv", "would replace the input"),
    ("predict . a --glossary nothing.tsv", "There is no file nothing.tsv"),
    ("serve . --port 70000", "from 0 to 65535"),
    ("predict . text --num-beams 0", "above 0"),
    ("evaluate . --test nothing.tsv", "There is no file nothing.tsv"),
    ("fly", "invalid choice"),
]


@pytest.mark.parametrize(("command", "message"), USER_ERRORS)
def test_user_error_prints_one_line_and_writes_no_file(cli, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    corpus = write_pairs(tmp_path / "pairs.tsv", generate_reversed_words(20, 0))
    status, out, err = cli(*shlex.split(command))
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert list(tmp_path.iterdir()) == [corpus]


def test_local_commands_open_no_connection(cli, tmp_path, monkeypatch):
    def record_connection(*address, **_):
        attempts.append(address)
        raise OSError("No test may leave the process.")

    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", record_connection)
    monkeypatch.setattr(socket.socket, "connect", record_connection)
    for settings in (constants, datasets_config):
        monkeypatch.setattr(settings, "HF_HUB_OFFLINE", False)
    (tmp_path / "rows").mkdir()
    pairs = write_pairs(tmp_path / "rows" / "train.tsv", [("source", "target"), *generate_reversed_words(60, 0)])
    model = tmp_path / "m"
    assert (
        cli(
            "train",
            "translation",
            "--dataset",
            pairs.parent,
            "--output",
            model,
            "--max-steps",
            1,
            "--set",
            "hidden_size=8",
        )[0]
        == 0
    )
    assert cli("evaluate", model, "--test", pairs, "--num-beams", 1)[0] == cli("predict", model, "a")[0] == 0
    assert cli("predict", "missing-directory", "a")[0] == 1
    assert not attempts
