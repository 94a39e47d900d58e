import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

import s2s_hub
from s2s_hub import UserError
from s2s_hub.exporters import api
from s2s_hub.exporters.export_directory import write_export
from support.images import draw_photos
from support.paths import PROJECT_DIRECTORY, SAVED_DIRECTORY
from support.synthetic_data import build_messages, generate_reversed_words, generate_unseen_pairs, write_pairs

pytest.importorskip("onnxruntime", reason="It has no build for this Python.")

SOURCES = [source for source, _ in generate_unseen_pairs(generate_reversed_words, 150)]
EDGE_CASES = ["", "red </s> cat.", "Red cat runs. Blue dog eats.", "cat " * 40, "猫 🙂"]


@pytest.fixture(scope="module")
def export_directory(translation_model_directory, tmp_path_factory):
    return s2s_hub.export(translation_model_directory, tmp_path_factory.mktemp("export"))


def run_without_torch(*arguments):
    """Return the command's output from a process where importing torch or transformers fails."""
    code = (
        "import sys; sys.modules.update(torch=None, transformers=None); from s2s_hub.cli.main import main; exit(main())"
    )
    process = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_exported_pipeline_matches_torch_pipeline(translation_model_directory, export_directory):
    reference, exported_pipeline = s2s_hub.pipeline(translation_model_directory), s2s_hub.pipeline(export_directory)
    for options in ({}, {"num_beams": 1}, {"n_best": 3}, {"batch_size": 7, "length_penalty": 0.5}):
        assert exported_pipeline(SOURCES + EDGE_CASES, **options) == reference(SOURCES + EDGE_CASES, **options)
    assert list(exported_pipeline.stream(SOURCES[0])) == [reference(SOURCES[0])]


def test_exports_run_without_torch_or_transformers(
    translation_model_directory, export_directory, dialogue_model_directory, captioner_directory, cli, tmp_path
):
    photo, chat = (
        tmp_path / draw_photos(tmp_path, 1, seed=1)[0][0],
        build_messages("I like red, not dog.", "Ok.", "What's my favourite?"),
    )
    assert run_without_torch("predict", export_directory, "red cat runs.") == "runs cat red.\n"
    for model, model_input in ((dialogue_model_directory, json.dumps(chat)), (captioner_directory, photo)):
        assert cli("export", model, "--output", tmp_path / model.name)[0] == 0
        assert run_without_torch("predict", tmp_path / model.name, model_input) == cli("predict", model, model_input)[1]


def link_distribution(requirement, site_directory):
    """Link the installed distribution that satisfies `requirement`, and its dependencies, into `site_directory`."""
    installed = distribution(requirement.name)
    assert installed.version in requirement.specifier
    names = {path.parts[0] for path in installed.files} - {"..", "__pycache__", *os.listdir(site_directory)}
    for name in names:
        (site_directory / name).symlink_to(installed.locate_file(name))
    for dependency in map(Requirement, installed.requires or () if names else ()):
        if not dependency.marker or dependency.marker.evaluate({"extra": ""}):
            link_distribution(dependency, site_directory)


def test_manual_example_runs_with_only_the_packages_of_its_install_line(export_directory, tmp_path):
    manual = (PROJECT_DIRECTORY / "docs" / "export.md").read_text()
    install_line, code = re.search(r"pip install (onnxruntime.*?)\n```\s*```python\n(.*?)```", manual, re.S).groups()
    requirements = {item.name: item for item in map(Requirement, shlex.split(install_line, comments=True))}
    assert "1.0.0" not in requirements["tokenizers"].specifier  # Its `Tokenizer` has no `encode`.
    for requirement in requirements.values():
        link_distribution(requirement, tmp_path)
    code = code.replace("runs/en-fr-onnx", str(export_directory)).replace("How are you?", "red cat runs.")
    command = ["env", f"PYTHONPATH={tmp_path}", sys.executable, "-SP", "-c", code]
    assert subprocess.check_output(command, text=True) == "runs cat red.\n"


def test_int8_approximates_fp32_and_falls_back_to_torch(translation_model_directory, cli, tmp_path):
    reference, exported_pipeline = (
        s2s_hub.pipeline(translation_model_directory),
        s2s_hub.pipeline(translation_model_directory, int8=True),
    )
    assert sum(map(str.__eq__, exported_pipeline(SOURCES), reference(SOURCES), strict=True)) >= 147
    assert "MatMulIntegerToFloat" in (exported_pipeline.model.directory / "model.onnx").read_text("latin-1")
    assert exported_pipeline.score("red cat.", "cat red.") == reference.score("red cat.", "cat red.")
    assert exported_pipeline(SOURCES[:9], do_sample=True, temperature=3.0, seed=1) == reference(
        SOURCES[:9], do_sample=True, temperature=3.0, seed=1
    )
    assert run_without_torch("predict", translation_model_directory, "--int8", "red cat runs.") == "runs cat red.\n"
    test = write_pairs(tmp_path / "test.tsv", generate_unseen_pairs(generate_reversed_words, 20))
    assert (
        json.loads(cli("evaluate", translation_model_directory, "--test", test, "--int8", "--json")[1])["exact_match"]
        >= 90
    )


def test_unsupported_operations_are_refused(translation_model_directory, export_directory, cli, tmp_path):
    pipe = s2s_hub.pipeline(export_directory)
    for call in (lambda: pipe("a", do_sample=True), lambda: pipe.score("a", "b"), lambda: pipe("a", candidates=["b"])):
        with pytest.raises(UserError, match="exported from"):
            call()
    assert "with --int8" in cli("predict", export_directory, "a", "--int8")[2]
    assert "is an export" in cli("export", export_directory, "--output", tmp_path / "again")[2]
    assert (
        "the model itself"
        in cli("export", translation_model_directory, "--output", translation_model_directory, "--overwrite")[2]
    )
    copy = shutil.copytree(translation_model_directory, tmp_path / "trained")
    assert "must not replace" in cli("export", translation_model_directory, "--output", copy, "--overwrite")[2]


@pytest.mark.parametrize("file_name", ["tokenizer.json", "model.onnx"])
def test_full_disk_gives_a_message_and_keeps_the_earlier_export(file_name, cli, tmp_path, monkeypatch):
    def write_to_full_disk(loaded, directory, int8):
        (directory / file_name).symlink_to("/dev/full")
        write_export(loaded, directory, int8)

    classifier = SAVED_DIRECTORY / "classifier-1"
    output = s2s_hub.export(classifier, tmp_path / "export")
    files = {path: path.read_bytes() for path in output.iterdir()}
    monkeypatch.setattr(api, "write_export", write_to_full_disk)
    status, _, err = cli("export", classifier, "--output", output, "--overwrite", "--int8")
    assert status == 1 and "No space left" in err
    assert {path: path.read_bytes() for path in output.iterdir()} == files


def test_released_export_runs():
    """Its greedy search has no scores, so it must not claim a confidence."""
    pipe = s2s_hub.pipeline(SAVED_DIRECTORY / "export-1")
    beam, greedy = (pipe.predict("cima", num_beams=num_beams)[0][0] for num_beams in (5, 1))
    assert beam.output == greedy.output == "t͡ʃ i m a"
    assert 0 < beam.confidence <= 1 and not greedy.confidence
