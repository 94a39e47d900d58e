"""Runs that are killed, interrupted, concurrent or out of disk space."""

import errno
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
import torch

import s2s_hub
from s2s_hub import UserError
from s2s_hub.persistence.output_directory import lock_output_directory
from s2s_hub.training.callbacks import TrainerCallback
from s2s_hub.training.checkpoint import CheckpointManager
from support.synthetic_data import TINY_SETTINGS, generate_spelled_digits, write_pairs

SETTINGS = TINY_SETTINGS | {"dropout": 0.2, "encoder_layers": 1, "decoder_layers": 1}
STATE_PATH = "local/checkpoint/state.safetensors"
# The command line, with a checkpoint at every step.
CLI_CODE = """
from s2s_hub.cli.main import run
from s2s_hub.training.checkpoint import CheckpointManager
CheckpointManager.is_save_due = lambda _: True
run()
"""


class Crash(BaseException):
    pass


@pytest.fixture
def digits_path(tmp_path):
    return write_pairs(tmp_path / "digits.tsv", generate_spelled_digits(400, 0))


class StepAction(TrainerCallback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_step_end(self, state):
        if state.global_step == self.step:
            self.action()


@pytest.fixture
def train(digits_path, tmp_path, monkeypatch):
    """`stop` is a step, and the function to call after it."""

    def run(name="m", stop=(None, None), data=digits_path, settings=(), save_interval=1, **arguments):
        steps = itertools.count(1)
        arguments = {"max_steps": 20, "settings": SETTINGS | dict(settings), "output": tmp_path / name} | arguments
        with monkeypatch.context() as patch, suppress(Crash):
            patch.setattr(CheckpointManager, "is_save_due", lambda _: next(steps) % save_interval == 0)
            return s2s_hub.train("normalization", data, callbacks=[StepAction(*stop)], **arguments)

    return run


def crash():
    raise Crash


def terminate():
    signal.raise_signal(signal.SIGTERM)


def read_weights(directory):
    return (directory / "model.safetensors").read_bytes()


def read_losses(directory):
    return [
        (record["step"], record["train_loss"], record["valid_loss"])
        for record in json.loads((directory / "history.json").read_text())
    ]


def build_arguments(digits_path, output, steps):
    settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    return [
        "train",
        "normalization",
        f"--train={digits_path}",
        f"--output={output}",
        f"--max-steps={steps}",
        *settings,
        "--resume",
    ]


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.005)


@pytest.mark.parametrize("settings", [{}, {"optimizer": "rmsprop"}])
def test_repeatedly_resumed_run_equals_uninterrupted_run(train, tmp_path, settings):
    uninterrupted = train("uninterrupted", settings=settings).output
    for stop in ((1, crash), (4, terminate), (9, crash), (10, terminate), (20, crash)):
        train(stop=stop, resume=True, settings=settings)
    directory = train(resume=True, settings=settings).output
    assert (read_weights(directory), read_losses(directory)) == (
        read_weights(uninterrupted),
        read_losses(uninterrupted),
    )
    assert not (directory / "local" / "checkpoint").exists()


def test_run_without_budget_resumes_during_decay(train):
    arguments = {
        "max_steps": None,
        "settings": {"patience": 1, "hidden_size": 8, "learning_rate": 1e-5},
        "save_interval": 50,
    }
    uninterrupted = train("uninterrupted", **arguments)
    train(stop=(uninterrupted.steps - 30, crash), **arguments)
    assert read_weights(train(resume=True, **arguments).output) == read_weights(uninterrupted.output)


def test_killed_process_resumes_to_same_weights(train, digits_path, tmp_path):
    arguments = [sys.executable, "-c", CLI_CODE, *build_arguments(digits_path, tmp_path / "m", 60)]
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "m" / STATE_PATH).exists, process)
        time.sleep(0.1)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert {file.suffix for file in (tmp_path / "m" / STATE_PATH).parent.iterdir()} == {".json", ".py", ".safetensors"}
    assert read_weights(train(resume=True, max_steps=60).output) == read_weights(
        train("uninterrupted", max_steps=60).output
    )
    assert [path.name for path in (tmp_path / "m").glob(".*")] == [".s2s-hub.files"]


def test_resumed_run_gets_remaining_time_budget(train):
    budget = {"max_steps": None, "max_minutes": 60}
    train(stop=(1, terminate), started=time.monotonic() - 3600, **budget, name="spent")
    assert train(stop=(50, crash), resume=True, **budget, name="spent").steps <= 2
    train(stop=(3, terminate), **budget)
    assert train(stop=(50, terminate), resume=True, **budget).steps == 51


def test_resume_refuses_changed_arguments_and_names_them(train, digits_path, tmp_path):
    train(stop=(5, crash))
    other_path = write_pairs(tmp_path / "other.tsv", [*generate_spelled_digits(399, 0), ("1", "two")])
    for change, message in (
        ({"seed": 1}, "--seed was 0 and is now 1"),
        ({"max_steps": 21}, "--max-steps was 20 and is now 21"),
        ({"settings": {"dropout": 0.3}}, "--set dropout was 0.2 and is now 0.3"),
        (
            {"settings": {"tracking": False, "cell": "lstm", "clip_norm": 2}},
            ": --set clip_norm was 1.0 and is now 2.0. Undo",
        ),
        ({"data": other_path}, "the training data was 400 rows"),
        ({"valid": digits_path}, "the validation data was not given"),
    ):
        with pytest.raises(UserError, match=message):
            train(resume=True, **change)
    with pytest.raises(UserError, match=r"interrupted run.*--resume"):
        train()
    (tmp_path / "same.csv").write_text("Source;Target\r\n" + digits_path.read_text().replace("\t", ";"))
    assert train(resume=True, data=tmp_path / "same.csv").steps == 20


def test_resume_compares_class_default_with_resolved_value(digits_path, tmp_path):
    def train_translator(**arguments):
        return s2s_hub.train("translation", digits_path, output=tmp_path / "m", max_steps=3, **arguments)

    train_translator(callbacks=[StepAction(1, terminate)], settings=TINY_SETTINGS)
    assert json.loads((tmp_path / "m" / "config.json").read_text())["encoder_layers"] == 1
    with pytest.raises(UserError, match="--set encoder_layers was 1 and is now 2"):
        train_translator(resume=True, settings=TINY_SETTINGS | {"encoder_layers": 2})
    assert train_translator(resume=True, settings=TINY_SETTINGS | {"encoder_layers": 1}).steps == 3


def test_unsuccessful_run_preserves_finished_model(train):
    directory = train(seed=1, max_steps=2).output
    original = read_weights(directory)
    with pytest.raises(UserError, match="unchanged, since this run had time for 1 step"):
        train(overwrite=True, max_steps=None, max_minutes=1, started=-1e9)
    assert train(stop=(1, terminate), max_steps=6, overwrite=True).interrupted
    assert train(stop=(3, terminate), max_steps=6, resume=True).interrupted
    assert read_weights(directory) == original
    assert train(max_steps=6, resume=True).steps == 6
    assert read_weights(directory) != original


def test_foreign_files_are_refused_before_training(train, tmp_path):
    for name in ("decoder.py", "local/checkpoint/notes.txt"):
        (path := tmp_path / "m" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        with pytest.raises(UserError, match=r"decoder\.py|not an s2s-hub checkpoint"):
            train(stop=(1, crash), overwrite=True)
        assert path.read_text() == "mine"
        path.unlink()


def test_resuming_finished_run_changes_nothing(train):
    first = train()
    original = (first.output / "model.safetensors").stat().st_mtime_ns
    assert train(resume=True) == first
    with pytest.raises(UserError, match="--seed was 0"):
        train(resume=True, seed=3)
    assert (first.output / "model.safetensors").stat().st_mtime_ns == original


def test_damaged_checkpoint_raises_user_error(train, tmp_path):
    train(stop=(5, crash))
    os.truncate(tmp_path / "m" / STATE_PATH, 50_000)
    with pytest.raises(UserError, match="checkpoint is damaged"):
        train(resume=True)


def test_full_disk_preserves_model_and_checkpoint(train, monkeypatch, captured_logs):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    directory = train(seed=1).output
    original = read_weights(directory)
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"No space left.*--resume"):
        train(stop=(8, lambda: patch.setattr(os, "fsync", raise_disk_full)), overwrite=True)
    assert "No checkpoint could be written" in captured_logs.text
    assert read_weights(directory) == original
    assert read_weights(train(resume=True).output) == read_weights(train("uninterrupted").output)
    assert "Resuming from step 7" in captured_logs.text


def test_late_divergence_preserves_existing_model(train, monkeypatch):
    directory = train().output
    original = read_weights(directory)
    with pytest.raises(UserError, match="is unchanged"):
        train(
            stop=(12, lambda: monkeypatch.setattr(torch.Tensor, "softmax", lambda tensor, _: tensor * torch.nan)),
            overwrite=True,
        )
    assert read_weights(directory) == original


def test_locked_or_unwritable_output_directory_is_refused(train, digits_path, tmp_path):
    with lock_output_directory(tmp_path / "m", overwrite=False), pytest.raises(UserError, match="Another run"):
        train(overwrite=True)
    with pytest.raises(UserError, match="cannot be written"):
        train(output=digits_path / "below")
    with pytest.raises(UserError, match="no column"):
        train(name="new/directory", source_column="nothing")
    assert not (tmp_path / "new").exists()


def test_two_processes_share_batches_and_resume_after_one_is_killed(digits_path, tmp_path, find_free_port):
    def start_processes(name):
        environment = {
            "WORLD_SIZE": "2",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(find_free_port()),
            "LOCAL_RANK": "0",
        }
        # As on two machines, the second has a directory of its own.
        commands = [build_arguments(digits_path, tmp_path / directory, 40) for directory in (name, "elsewhere")]
        return [
            subprocess.Popen(
                [sys.executable, "-c", CLI_CODE, *arguments],
                env=os.environ | environment | {"RANK": str(rank)},
                stderr=subprocess.PIPE,
                text=True,
            )
            for rank, arguments in enumerate(commands)
        ]

    first, second = start_processes("m")
    wait_until((tmp_path / "m" / STATE_PATH).exists, first)
    second.kill()
    second.communicate()
    assert re.search(r"s2s-hub: Another process .* --resume\.\n", first.communicate()[1])
    logs = [process.communicate()[1] for process in start_processes("m")]
    assert "Resuming from step" in logs[0] and "Step" not in logs[1]
    assert not (tmp_path / "elsewhere").exists()

    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        f"--master-port={find_free_port()}",
    ]
    subprocess.run(
        [*torchrun, "-m", "s2s_hub", *build_arguments(digits_path, tmp_path / "uninterrupted", 40)],
        check=True,
        capture_output=True,
    )
    assert read_weights(tmp_path / "m") == read_weights(tmp_path / "uninterrupted")

    history = json.loads((tmp_path / "m" / "history.json").read_text())
    assert history[-1]["epoch"] > 6  # Twice the epochs of one process.
    summary = json.loads((tmp_path / "m" / "training.json").read_text())
    single_process_scores = s2s_hub.evaluate(tmp_path / "m", tmp_path / "m" / "local" / "valid.jsonl")
    assert summary["validation"]["loss"] == pytest.approx(single_process_scores["loss"], rel=0.01)


def test_older_checkpoint_resumes_if_it_took_header_for_data(train, digits_path, tmp_path, monkeypatch):
    (path := tmp_path / "header.tsv").write_text("source\ttarget\n" + digits_path.read_text())
    with monkeypatch.context() as patch:
        patch.setattr("s2s_hub.training.preparation._apply_run_defaults", lambda recipe, *_: recipe)
        train(data=path, stop=(2, crash), max_steps=3, header_row=0)
    assert train(data=path, max_steps=3, resume=True).steps == 3
