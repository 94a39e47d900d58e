"""The conformance checks that every built-in task passes. A plugin's tests subclass `TaskChecks`, for pytest to run."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pytest

import s2s_hub
from s2s_hub.demo.app import build_app
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.errors import UserError
from s2s_hub.persistence.layout import SUMMARY_NAME, VALIDATION_ROWS_PATH
from s2s_hub.persistence.loading import load_model
from s2s_hub.publishing.bundle import write_model
from s2s_hub.tasks import registry
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.recipe import find_recipe_files, load_recipe
from s2s_hub.tasks.types import DataSource, Prediction
from s2s_hub.training.callbacks import TrainerCallback
from s2s_hub.training.trainer_state import TrainerState
from s2s_hub.utils.filesystem import read_json

_MAX_STEPS = 6


class _InterruptBeforeLastStep(TrainerCallback):
    def should_stop(self, state: TrainerState) -> bool:
        return state.global_step == _MAX_STEPS - 2


class TaskChecks:
    """A subclass, whose name begins with `Test`, sets `task` and implements `examples`. Training takes six steps."""

    task: ClassVar[str]
    settings: ClassVar[Mapping[str, Any]] = {}
    """Recipe keys that make the model small."""
    options: ClassVar[Mapping[str, Any]] = {}
    """Pipeline options that make the outputs deterministic."""

    @classmethod
    def examples(cls, directory: Path, /) -> Any:
        """Return about 100 rows for `s2s_hub.train`: a `Dataset`, or the path of a file written in `directory`."""
        raise NotImplementedError

    @classmethod
    def train(cls, data: Any, output: Path, **arguments: Any) -> Path:
        return s2s_hub.train(
            cls.task, data, output=output, max_steps=_MAX_STEPS, settings=cls.settings, **arguments
        ).output

    @pytest.fixture(scope="class")
    @classmethod
    def data(cls, tmp_path_factory: pytest.TempPathFactory) -> Any:
        return cls.examples(tmp_path_factory.mktemp("examples"))

    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, data: Any, tmp_path_factory: pytest.TempPathFactory) -> Path:
        """The directory of a trained model."""
        return cls.train(data, tmp_path_factory.mktemp("model"))

    @pytest.fixture
    def inputs(self, folder: Path) -> list[Any]:
        return [row["source"] for row in _read_validation_rows(folder)]

    def test_every_recipe_is_valid(self) -> None:
        task = registry.load_task(self.task)
        for name in find_recipe_files(task):
            assert isinstance(load_recipe(task, name), task.recipe_class)

    def test_hold_out_shares_no_source_between_splits(self, data: Any) -> None:
        task = registry.load_task(self.task)
        recipe = load_recipe(task, None, self.settings)
        corpus = task.read(DataSource(data, settings=recipe.model_dump(exclude_unset=True)))
        train, valid = (set(map(str, split.rows["source"])) for split in task.hold_out(corpus, recipe, 0))
        assert train and valid, "One split is empty."
        assert not train & valid, f"Both splits have {sorted(train & valid)[:3]}."

    def test_training_is_deterministic(self, data: Any, folder: Path, tmp_path: Path) -> None:
        _assert_same_weights(folder, self.train(data, tmp_path))

    def test_resumed_run_ends_with_same_weights(self, data: Any, folder: Path, tmp_path: Path) -> None:
        self.train(data, tmp_path, callbacks=[_InterruptBeforeLastStep()])
        assert read_json(tmp_path / SUMMARY_NAME)["interrupted"]
        _assert_same_weights(folder, self.train(data, tmp_path, resume=True))

    def test_outputs_do_not_depend_on_batch(self, folder: Path, inputs: list[Any]) -> None:
        pipe = s2s_hub.pipeline(folder)
        batched = _to_strings(pipe(inputs, **self.options))
        single = _to_strings(pipe(model_input, **self.options) for model_input in inputs)
        assert batched == single, f"A batch gives {batched}, and single inputs give {single}."
        assert _to_strings(pipe.stream(inputs[0], **self.options))[-1] == single[0], "stream ends with another output."

    def test_n_best_is_sorted_by_score(self, folder: Path, inputs: list[Any]) -> None:
        pipe = s2s_hub.pipeline(folder)
        has_beam_search = pipe.model.can_generate()
        if has_beam_search and pipe.model.generation_config.do_sample:
            pytest.skip("Samples are not ranked.")
        try:
            n_best_lists = pipe.predict(inputs, n_best=3)
        except UserError:
            if has_beam_search:
                raise
            pytest.skip("The task refuses n_best.")
        assert all(1 <= len(n_best) <= 3 for n_best in n_best_lists), f"n_best=3 gives {n_best_lists}."
        all_scores = [[item.score for item in n_best if item.score is not None] for n_best in n_best_lists]
        if max(map(len, all_scores)) < 2:
            assert not has_beam_search, f"n_best=3 gives no two outputs with scores: {n_best_lists}."
            pytest.skip("The task ranks no alternatives.")
        assert all(scores == sorted(scores, reverse=True) for scores in all_scores), f"The scores are {all_scores}."

    def test_every_metric_is_finite(self, folder: Path) -> None:
        scores = read_json(folder / SUMMARY_NAME)["validation"]
        assert len(scores) >= len(registry.load_task(self.task).metrics) + 2, f"Two metrics share a key: {scores}."
        assert all(map(math.isfinite, scores.values())), f"The scores are {scores}."

    def test_pushed_copy_works_and_has_no_local_path(self, folder: Path, inputs: list[Any], tmp_path: Path) -> None:
        write_model(load_model(folder), tmp_path, "owner/name")
        actual, expected = _to_strings(s2s_hub.pipeline(path)(inputs[0], **self.options) for path in (tmp_path, folder))
        assert actual == expected, "The copy gives another output."
        files = filter(Path.is_file, tmp_path.rglob("*"))
        leaking_names = [file.name for file in files if bytes(folder.parent) in file.read_bytes()]
        assert not leaking_names, f"{leaking_names} hold a local path."

    def test_demo_accepts_its_examples(self, folder: Path, tmp_path: Path) -> None:
        model = DemoModel(load_model(folder), "model")
        model.examples = model.load_validation_examples(tmp_path)
        assert "/predict" in build_app([model]).get_api_info()["named_endpoints"]
        assert all(model.predict(example) for example in model.examples[:1])

    def test_alignment_has_weights_for_each_output_piece(self, folder: Path) -> None:
        task, model, processor, _ = load_model(folder)
        if type(task).align is Task.align or getattr(model.config, "attention", None) == "none":
            pytest.skip("The model has no attention.")
        row = _read_validation_rows(folder)[0]  # An untrained model's own output may be empty.
        alignments = task.align(model, processor, row["source"], Prediction(row["target"]))
        assert alignments, "align returns no attention map."
        for alignment in alignments:
            assert 0 < len(alignment.weights) == len(alignment.outputs), "weights needs a row for each of outputs."
            column_counts = set(map(len, alignment.weights))
            assert not alignment.inputs or column_counts == {len(alignment.inputs)}, "Each of inputs needs a column."


def _read_validation_rows(model_directory: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, (model_directory / VALIDATION_ROWS_PATH).read_bytes().splitlines()[:3]))


def _to_strings(outputs: Iterable[Any]) -> list[str]:
    return list(map(str, outputs))


def _assert_same_weights(*model_directories: Path) -> None:
    first, second = (load_model(directory).model.state_dict() for directory in model_directories)
    differing_names = [name for name in first if not first[name].equal(second[name])]
    assert not differing_names, f"{differing_names[:3]} differ between two runs."
