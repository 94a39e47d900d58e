import ast
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from datasets import Dataset

import s2s_hub
from s2s_hub import toolkit
from support.paths import PROJECT_DIRECTORY
from support.synthetic_data import TINY, generate_spelled_digits, write_pairs


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that puts a distribution on sys.path, as pip would."""
    site = tmp_path / "site"

    def install_distribution(name, entry_points, files=()):
        metadata = f"{name.replace('-', '_')}-1.2.dist-info"
        files = dict(files) | {
            f"{metadata}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n",
            f"{metadata}/entry_points.txt": entry_points,
        }
        for path, content in files.items():
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            (site / path).write_text(textwrap.dedent(content))
        monkeypatch.syspath_prepend(site)

    yield install_distribution
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(site)):
            del sys.modules[name]


@pytest.fixture
def train(cli, tmp_path):
    corpus = write_pairs(tmp_path / "pairs.tsv", generate_spelled_digits(40, 0))
    return lambda task, *options: cli(
        "train", task, "--train", corpus, "--output", tmp_path / "m", "--max-steps", 1, *options
    )


def install_from_docs(install, heading, name):
    section = (PROJECT_DIRECTORY / "docs" / "plugins.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    blocks = dict(re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", section, re.S))
    entry_points = re.sub(r'project\.entry-points\.|"', "", blocks.pop("pyproject.toml"))
    install(name, entry_points[entry_points.index("[s2s_hub.") :], blocks)


def test_the_plugin_in_the_docs_trains_and_evaluates(install, train, cli, tmp_path):
    install_from_docs(install, "A text-to-text task", "s2s-names")
    assert re.search(r"task +transliteration +s2s-names 1\.2", cli("plugins")[1])
    status, _, err = train("transliteration", *TINY)
    assert status == 0, err
    assert "characters" in err
    assert json.loads((tmp_path / "m" / "config.json").read_text())["task_distribution"] == "s2s-names"
    scores = json.loads(cli("evaluate", tmp_path / "m", "--test", tmp_path / "pairs.tsv", "--json")[1])
    assert {"exact_match", "length_error"} <= scores.keys()


def test_the_model_class_in_the_docs_trains_pushes_and_loads(install, train, hub, tmp_path, monkeypatch):
    install_from_docs(install, "A model class of your own", "s2s-wide")
    assert train("wide_names", *TINY, "--set", "width=48")[0] == 0
    s2s_hub.push(tmp_path / "m", "owner/m")
    pipe = s2s_hub.pipeline("owner/m")
    assert (type(pipe.model).__name__, pipe.model.mixer[0].out_features) == ("WideModel", 48)
    assert pipe("123") == s2s_hub.pipeline(tmp_path / "m")("123")
    assert "s2s-wide" in hub.repositories["model"]["owner/m"].files["README.md"].decode()
    monkeypatch.setattr(sys, "path", sys.path[1:])
    with pytest.raises(s2s_hub.UserError, match="Install 's2s-wide'"):
        s2s_hub.pipeline("owner/m")


def test_the_example_plugin_installs_and_passes_its_checks(tmp_path):
    source = shutil.copytree(PROJECT_DIRECTORY / "plugins" / "example", tmp_path / "example")
    pip = ["pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", tmp_path / "site", source]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    for command in (pip, ["pytest", source / "tests"]):
        process = subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, env=environment, capture_output=True)
        assert process.returncode == 0, (process.stdout + process.stderr).decode()


def test_task_with_series_inputs_and_label_outputs(install, cli, tmp_path):
    install("s2s-sign", "[s2s_hub.tasks]\nsign = sign_task:Sign\n[s2s_hub.models]\nsign = sign_task:SignModel\n")
    numbers = [[number, number / 2] for number in range(-200, 200) if number]
    rows = [{"source": series, "target": "up" if series[0] > 0 else "down"} for series in numbers]
    result = s2s_hub.train("sign", Dataset.from_list(rows), output=tmp_path / "m", max_steps=30)
    assert result.scores["exact_match"] == 100
    pipe = s2s_hub.pipeline(tmp_path / "m")
    assert (pipe([7.0, 1.0]), pipe([[-3.0, -8.0], [2.0, 2.0]])) == ("up", ["down", "up"])
    (tmp_path / "series.txt").write_text("7 1\n\n-3, -8\n")
    assert cli("predict", tmp_path / "m", "--input", tmp_path / "series.txt")[:2] == (0, "up\n\ndown\n")
    assert json.loads(cli("predict", tmp_path / "m", "7 1", "--json")[1])["input"] == [7, 1]
    assert "gives no confidence" in cli("predict", tmp_path / "m", "7 1", "--min-confidence", 0.5)[2]


def test_set_overrides_recipe_file_which_overrides_default(train, tmp_path):
    (tmp_path / "mine.toml").write_text("hidden_size = 16\ndropout = 0.3\n")
    assert train("g2p", "--recipe", tmp_path / "mine.toml", "--set", "dropout=0")[0] == 0
    recipe = json.loads((tmp_path / "m" / "training.json").read_text())["recipe"]
    assert (recipe["source_units"], recipe["hidden_size"], recipe["dropout"]) == ("characters", 16, 0)


@pytest.mark.parametrize("line", ["dropout = 2", "dropuot = 0.1"])
def test_recipe_error_names_the_file(train, tmp_path, line):
    (tmp_path / "mine.toml").write_text(line)
    assert re.search("drop.* in .*mine.toml", train("g2p", "--recipe", tmp_path / "mine.toml")[2])


def test_a_broken_plugin_fails_only_when_chosen(install, train, cli):
    install("s2s-bad", "[s2s_hub.tasks]\nbad = bad:Bad\nodd = json:loads\n", {"bad.py": "raise RuntimeError('oops')"})
    assert "s2s-bad" in cli("plugins")[1]
    assert re.search("'bad' cannot be loaded .*oops.*s2s-bad", train("bad")[2])
    assert "not a subclass of s2s_hub.Task" in train("odd")[2]
    assert train("g2p", *TINY)[0] == 0


def test_duplicate_plugin_name_lists_both_distributions(install, train):
    install("s2s-other", "[s2s_hub.tasks]\ng2p = other:Other\n")
    assert "both s2s-hub and s2s-other" in train("g2p")[2]


def test_the_built_in_plugins_use_only_public_names():
    imported = {
        (node.module if isinstance(node, ast.ImportFrom) else alias.name, alias.name)
        for path in (PROJECT_DIRECTORY / "plugins").rglob("*.py")
        if "tests" not in path.relative_to(PROJECT_DIRECTORY).parts
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    project_imports = {pair for pair in imported if pair[0].startswith("s2s_hub")}
    assert project_imports
    public = {(module.__name__, name) for module in (s2s_hub, s2s_hub.models, toolkit) for name in module.__all__}
    assert project_imports <= {("s2s_hub", "s2s_hub"), ("s2s_hub", "models"), ("s2s_hub", "toolkit"), *public}
    assert all(getattr(module, name) for module in (s2s_hub, toolkit) for name in module.__all__)
