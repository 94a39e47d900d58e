import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import s2s_hub
from s2s_hub import Budget, TextRecipe, UserError
from s2s_hub.tasks import registry
from s2s_hub.tasks.recipe import find_recipe_files
from support.paths import SAVED_DIRECTORY
from support.synthetic_data import (
    TINY,
    TINY_SETTINGS,
    generate_pronunciations,
    generate_reversed_words,
    generate_spelled_digits,
    generate_unseen_pairs,
    write_pairs,
)


@pytest.fixture
def digits_path(tmp_path):
    return write_pairs(tmp_path / "digits.tsv", generate_spelled_digits(400, 0))


@pytest.fixture
def train(digits_path, tmp_path):
    def run(name="model", settings=(), data=digits_path, **arguments):
        arguments = {"max_steps": 4, "settings": TINY_SETTINGS | dict(settings)} | arguments
        return s2s_hub.train("normalization", data, output=tmp_path / name, **arguments)

    return run


def read_json(path):
    return json.loads(path.read_text())


def measure_exact_match(cli, model, pairs, tmp_path):
    status, out, _ = cli("evaluate", model, "--test", write_pairs(tmp_path / "test.tsv", pairs), "--json")
    assert status == 0
    return json.loads(out)["exact_match"]


def test_translation_learns_to_reverse(cli, translation_model_directory, tmp_path):
    assert (
        measure_exact_match(cli, translation_model_directory, generate_unseen_pairs(generate_reversed_words), tmp_path)
        >= 95
    )


@pytest.mark.parametrize(
    ("task", "generate"), [("g2p", generate_pronunciations), ("normalization", generate_spelled_digits)]
)
def test_toy_task_is_learned_through_cli(cli, tmp_path, task, generate):
    corpus = write_pairs(tmp_path / "train.tsv", generate(4000, 0))
    status, out, err = cli("train", task, "--train", corpus, "--output", tmp_path / "m", "--max-steps", 600, *TINY)
    assert (status, out) == (0, "")
    assert "Read 4,000 pairs" in err
    assert " left" in err
    assert measure_exact_match(cli, tmp_path / "m", generate_unseen_pairs(generate), tmp_path) >= 90


def generate_three_digit_codes(count, seed):
    return [(code[:3], " ".join(words.split()[:3])) for code, words in generate_spelled_digits(count, seed)]


ARCHITECTURES = [["--recipe", name] for name in find_recipe_files(registry.load_task("g2p")) if name != "default"]
ARCHITECTURES += [["--set", "cell=rnn", "--set", "optimizer=rmsprop"], ["--set", "attention=none"]]


@pytest.mark.parametrize("options", ARCHITECTURES, ids=lambda options: options[-1])
def test_each_architecture_learns_a_toy_task(cli, tmp_path, options):
    pairs = list(dict(generate_three_digit_codes(1500, 0)).items())
    corpus = write_pairs(tmp_path / "train.tsv", pairs[50:])
    settings = ["--set", "encoder_layers=1", "--set", "decoder_layers=1", "--set", "learning_rate=0.01", *TINY]
    command = ["train", "normalization", "--train", corpus, "--output", tmp_path / "m", "--max-steps", 200]
    assert cli(*command, *settings, *options)[0] == 0
    assert measure_exact_match(cli, tmp_path / "m", pairs[:50], tmp_path) >= 90


def test_fine_tuning_keeps_the_architecture(train, digits_path, tmp_path):
    first = train("first", recipe="bahdanau").output
    second = s2s_hub.train("g2p", digits_path, output=tmp_path / "second", from_model=first, max_steps=2).output
    assert read_json(second / "config.json")["attention"] == "additive"


def test_fp32_is_used_without_native_bf16(digits_path, tmp_path):
    command = [
        "train",
        "normalization",
        "--train",
        digits_path,
        "--output",
        tmp_path / "m",
        "--max-steps",
        "150",
        *TINY,
    ]
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.run(
        [sys.executable, "-m", "s2s_hub", *command], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "(cpu, fp32)" in process.stderr
    history = read_json(tmp_path / "m" / "history.json")
    assert history[-1]["valid_loss"] < history[0]["valid_loss"] / 2


def test_same_seed_and_max_steps_give_identical_weights(train):
    runs = [train(name, seed=seed, max_steps=12).output for name, seed in (("a", 1), ("b", 1), ("c", 2))]
    weights = [(run / "model.safetensors").read_bytes() for run in runs]
    assert weights[0] == weights[1] != weights[2]


def test_max_minutes_counts_from_command_start(train, captured_logs):
    assert train(max_steps=None, max_minutes=1, started=-1e9).steps == 1
    assert "Starting up took all of --max-minutes" in captured_logs.text


def test_run_without_budget_stops_at_plateau(train):
    result = train(max_steps=None, settings={"patience": 1})
    history = read_json(result.output / "history.json")
    assert result.scores["exact_match"] > 50
    assert history[-1]["learning_rate"] < history[0]["learning_rate"] / 50


def test_fine_tuning_starts_from_base_model_and_learns_new_words(cli, translation_model_directory, tmp_path):
    def generate_new_word_pairs(count, seed):
        return [(source, target.replace("cat", "Ωx")) for source, target in generate_reversed_words(count, seed)]

    corpus = write_pairs(tmp_path / "new.tsv", generate_new_word_pairs(1000, 0))
    arguments = [
        "train",
        "translation",
        "--train",
        corpus,
        "--from",
        translation_model_directory,
        "--output",
        tmp_path / "m",
    ]
    status, _, err = cli(*arguments, "--set", "hidden_size=32")
    assert (status, "fixed by the model" in err) == (1, True)
    assert cli(*arguments, "--max-steps", 250, "--set", "learning_rate=0.003")[0] == 0
    assert read_json(tmp_path / "m" / "history.json")[0]["valid_loss"] < 1.5
    assert measure_exact_match(cli, tmp_path / "m", generate_unseen_pairs(generate_new_word_pairs), tmp_path) >= 80


def test_parquet_dataset_with_nested_column_trains(cli, tmp_path):
    for split, count in (("train", 60), ("validation", 7), ("test", 9)):
        rows = [
            {"translation": {"en": source, "fr": target}} for source, target in generate_spelled_digits(count, count)
        ]
        Dataset.from_list(rows).to_parquet(tmp_path / "corpus" / "en-fr" / f"{split}-00000-of-00001.parquet")
    splits = "".join(f"  - split: {split}\n    path: en-fr/{split}-*\n" for split in ("train", "validation", "test"))
    (tmp_path / "corpus" / "README.md").write_text(f"---\nconfigs:\n- config_name: en-fr\n  data_files:\n{splits}---\n")
    data = ["--dataset", tmp_path / "corpus", "--dataset-config", "en-fr"]
    column_options = ["--source-column", "translation.fr", "--target-column", "translation.en"]

    status, _, err = cli(
        "train", "translation", *data, *column_options, "--output", tmp_path / "m", "--max-steps", 2, *TINY
    )
    assert status == 0, err
    summary = read_json(tmp_path / "m" / "training.json")
    assert (summary["train_rows"], summary["validation"]["rows"]) == (60, 7)
    status, _, err = cli("evaluate", tmp_path / "m", *data, "--num-beams", 1)
    assert status == 0
    assert "Read 9 pairs" in err
    assert "'translation.fr' → column 'translation.en'" in err


def test_only_local_directory_holds_rows_or_paths(train, tmp_path):
    rows = Dataset.from_list(
        [{"source": source, "target": target} for source, target in generate_spelled_digits(400, 0)]
    )
    first = train("first", data=rows).output
    directory = s2s_hub.train("g2p", rows, output=tmp_path / "second", from_model=first, max_steps=2).output
    validation_targets = [
        json.loads(line)["target"] for line in (directory / "local" / "valid.jsonl").read_text().splitlines()
    ]
    assert len(validation_targets) == 20
    assert validation_targets[0] in (directory / "local" / "samples.jsonl").read_text()
    shared = b"".join(file.read_bytes() for file in directory.iterdir() if file.is_file())
    assert not [text for text in (*validation_targets, str(tmp_path)) if text.encode() in shared]
    assert (directory / "loss.png").read_bytes().startswith(b"\x89PNG")
    config = read_json(directory / "config.json")
    assert (config["task"], config["task_distribution"]) == ("g2p", "s2s-hub")


def test_generation_max_length_exceeds_longest_target(train, tmp_path):
    pairs = [*generate_spelled_digits(50, 0), *((f"1{end}", "one " * 200) for end in "23")]
    output = train(data=write_pairs(tmp_path / "long.tsv", pairs), max_steps=1).output
    assert read_json(output / "generation_config.json")["max_length"] > 400


def test_overlong_rows_are_skipped_and_reported(train, tmp_path, captured_logs):
    pairs = [*generate_spelled_digits(50, 0), ("1" * 2000, "one")]
    train(data=write_pairs(tmp_path / "long.tsv", pairs))
    assert "1 row of over 1,000 tokens" in captured_logs.text
    assert "(line 51)" in captured_logs.text
    with pytest.raises(UserError, match=r"Most of .*max_length"):
        train("other", settings={"max_length": 3})


def test_existing_files_are_replaced_only_with_overwrite(train, tmp_path):
    directory = train().output
    original_weights = (directory / "model.safetensors").read_bytes()
    (directory / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="already holds a model"):
        train(seed=1)
    with pytest.raises(UserError, match="is not empty"):
        train(name=".")
    with pytest.raises(UserError, match="stopped being finite"):
        train(overwrite=True, settings={"learning_rate": 1e30}, max_steps=40)
    assert (directory / "model.safetensors").read_bytes() == original_weights

    train(seed=1, overwrite=True)
    assert (directory / "model.safetensors").read_bytes() != original_weights
    assert (directory / "notes.txt").read_text() == "mine"
    assert (directory / "notes.txt").stat().st_mode == (directory / "model.safetensors").stat().st_mode


def test_repeated_sigint_with_closed_stderr_saves_usable_model(digits_path, tmp_path):
    command = [
        sys.executable,
        "-m",
        "s2s_hub",
        "train",
        "g2p",
        "--train",
        digits_path,
        "--output",
        tmp_path / "m",
        *TINY,
    ]
    with subprocess.Popen([*command, "--set", "patience=1000"], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Step"))
        process.stderr.close()  # As with `2>&1 | tee log`, where Ctrl-C also ends the reader.
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.02)
    assert process.returncode == 130
    assert all(weight.isfinite().all() for weight in load_file(tmp_path / "m" / "model.safetensors").values())
    assert s2s_hub.pipeline(tmp_path / "m")("123")


def test_tensorboard_log_matches_history(train):
    directory = train(settings={"tensorboard": True}).output
    events = EventAccumulator(str(directory / "local" / "tensorboard")).Reload().Scalars("valid_loss")
    expected = [record["valid_loss"] for record in read_json(directory / "history.json")]
    assert [event.value for event in events] == pytest.approx(expected)


def test_sizes_and_regularization_scale_with_corpus_and_budget():
    def resolve_defaults(tokens, minutes, **keys):
        return TextRecipe(**keys).resolve_defaults(tokens, 6000, Budget(None, minutes, 3e11))

    assert resolve_defaults(500_000, 1).dropout < resolve_defaults(500_000, 30).dropout
    assert resolve_defaults(20_000_000, 10).dropout < resolve_defaults(100_000, 10).dropout
    assert (
        resolve_defaults(5_000, 2).hidden_size
        < resolve_defaults(500_000, 5).hidden_size
        < resolve_defaults(50_000_000, 600).hidden_size
    )
    assert resolve_defaults(50_000_000, 600).weight_decay < resolve_defaults(500_000, 5).weight_decay
    assert (
        resolve_defaults(5_000, 2).batch_tokens
        < resolve_defaults(500_000, 5).batch_tokens
        < resolve_defaults(50_000_000, 600).batch_tokens
    )
    assert resolve_defaults(500_000, 1, dropout=0.42).dropout == 0.42


@pytest.mark.parametrize(("task", "base_name"), [("translation", "lm-1"), ("generation", "seq2seq-1")])
def test_base_model_of_another_architecture_is_refused(digits_path, tmp_path, task, base_name):
    with pytest.raises(UserError, match="architecture"):
        s2s_hub.train(task, digits_path, output=tmp_path / "m", from_model=SAVED_DIRECTORY / base_name)


def test_lists_data_frames_and_header_row_give_same_training_data(train, digits_path, tmp_path):
    pairs = generate_spelled_digits(400, 0)
    (titled_path := tmp_path / "titled.tsv").write_text("Codes\t2024\nx\ty\n" + digits_path.read_text())
    expected = train(max_steps=1, device="cpu")
    records = [{"source": source, "target": target} for source, target in pairs]
    for data, options in ((pairs, {}), (records, {}), (pd.DataFrame(records), {}), (titled_path, {"header_row": 2})):
        assert train(data=data, max_steps=1, resume=True, **options) == expected  # Other rows would be refused.


def test_fused_recurrent_kernel_gets_contiguous_states(train):
    """cuDNN rejects any other. With context="state", the initial states are slices of one projection."""

    def record_layouts(module, inputs):
        if isinstance(module, torch.nn.LSTM) and inputs[1]:
            layouts.update(state.is_contiguous() for state in inputs[1])

    layouts = set()
    with torch.nn.modules.module.register_module_forward_pre_hook(record_layouts):
        train(recipe="vanilla", max_steps=1)
    assert layouts == {True}
