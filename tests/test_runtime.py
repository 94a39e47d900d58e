"""The runtime distribution: its wheel, with nothing installed beside it but its declared dependencies."""

import json
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

import s2s_hub
from support.paths import PROJECT_DIRECTORY, SAVED_DIRECTORY

FULL, RUNTIME = (
    tomllib.loads((PROJECT_DIRECTORY / path).read_text())["project"]
    for path in ("pyproject.toml", "runtime/pyproject.toml")
)


def link_dependencies(requirements, site):
    for requirement in map(Requirement, requirements):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        installed = distribution(requirement.name)
        names = {path.parts[0] for path in installed.files} - {"..", "__pycache__"}
        if missing := [name for name in names if not (site / name).exists()]:
            for name in missing:
                (site / name).symlink_to(installed.locate_file(name))
            link_dependencies(installed.requires or [], site)


@pytest.fixture(scope="module")
def run_runtime(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in ("runtime", "s2s_hub", "plugins"):
        shutil.copytree(PROJECT_DIRECTORY / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "build"))
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source / "runtime"], check=True)
    link_dependencies(RUNTIME["dependencies"], site)

    def run_command(*arguments):
        command = ["env", f"PYTHONPATH={site}", sys.executable, "-S", "-m", "s2s_hub", *map(str, arguments)]
        return subprocess.run(command, cwd=site, capture_output=True, text=True)

    return run_command


def test_metadata_agrees_with_the_full_distribution():
    assert RUNTIME["version"] == FULL["version"]
    assert set(RUNTIME["dependencies"]) <= {requirement.partition(";")[0] for requirement in FULL["dependencies"]}
    for name, value in RUNTIME["entry-points"]["s2s_hub.tasks"].items():
        assert value.split()[0] == FULL["entry-points"]["s2s_hub.tasks"][name]


def test_hub_id_predicts_a_table_with_a_lookup_file(run_runtime, translation_model_directory, hub, tmp_path):
    s2s_hub.push(translation_model_directory, "owner/model")
    (table := tmp_path / "in.csv").write_text("id,text\n1,red cat runs.\n2,hello\n")
    (lookup := tmp_path / "memory.tsv").write_text("English\tFrench\nhello\tbonjour\n")
    process = run_runtime("predict", "owner/model", "--input", table, "--lookup", lookup, "--json")
    assert [json.loads(line)["output"] for line in process.stdout.splitlines()] == ["runs cat red.", "bonjour"], (
        process.stderr
    )


@pytest.mark.parametrize("name", ["seq2seq-1", "classifier-1"])
def test_export_predicts_as_in_the_full_distribution(run_runtime, name, tmp_path):
    export_directory = s2s_hub.export(SAVED_DIRECTORY / name, tmp_path / "export")
    process = run_runtime("predict", export_directory, "shima")
    assert process.stdout == s2s_hub.pipeline(SAVED_DIRECTORY / name)("shima") + "\n", process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", SAVED_DIRECTORY / "seq2seq-1", "a"], "only exports run without PyTorch"),
        (["train", "g2p", "--train", "a.tsv", "--output", "new"], "install the full s2s-hub"),
        (["serve", "missing"], "There is no model directory"),
    ],
)
def test_what_the_runtime_cannot_do_is_named(run_runtime, arguments, message):
    process = run_runtime(*arguments, *["--port", 0] * (arguments[0] == "serve"))
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert message in process.stderr
