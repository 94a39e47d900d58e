import re
import subprocess

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from PIL import Image

import s2s_hub
from s2s_hub.persistence.loading import load_model
from s2s_hub.publishing.card_merging import render_card
from s2s_hub.publishing.model_card import create_model_card
from support.images import draw_photos
from support.paths import SAVED_DIRECTORY
from support.synthetic_data import TINY_SETTINGS, generate_spelled_digits, write_pairs

SOURCE, TARGET = "red cat runs.", "runs cat red."


def push_and_get_snippets(hub, directory, name, model_input):
    s2s_hub.push(directory, name)
    card = hub.get_files(name)["README.md"].decode().replace("Your text", model_input)
    return re.findall(r"```python\n(.*?)```", card, re.S)


def test_card_snippets_run_with_and_without_s2s_hub(
    translation_model_directory,
    dialogue_model_directory,
    captioner_directory,
    hub,
    bare_python,
    tmp_path,
    monkeypatch,
    capsys,
):
    monkeypatch.chdir(tmp_path)
    Image.open(draw_photos(tmp_path, 1, seed=1)[0][0]).save("photo.jpg")
    inputs = {
        translation_model_directory: SOURCE,
        dialogue_model_directory: "I like red, not dog.",
        captioner_directory: "photo.jpg",
    }
    snippets, outputs = [], []
    for index, (directory, model_input) in enumerate(inputs.items()):
        without_package, with_package = push_and_get_snippets(hub, directory, f"owner/m{index}", model_input)
        snippets.append(without_package)
        outputs.append(s2s_hub.pipeline(directory)(model_input))
        capsys.readouterr()
        exec(with_package)
        assert capsys.readouterr().out.strip() == outputs[-1] != ""
    for name in ("lm-1", "classifier-1", "forecaster-1"):
        snippets.append(push_and_get_snippets(hub, SAVED_DIRECTORY / name, f"owner/{name}", "dreadful")[0])
    process = subprocess.run([*bare_python, "-c", "\n".join(snippets)], capture_output=True, text=True)
    assert process.stdout.splitlines()[:3] == outputs, process.stderr
    assert re.search(r"'generated_text': 'dreadful.*'label': '007'.*tensor", process.stdout, re.S), process.stderr


def test_card_names_its_requirements_metadata_and_stored_data(tmp_path, monkeypatch):
    loaded = load_model(SAVED_DIRECTORY / "classifier-1")
    assert "not published" in create_model_card(loaded, None, "owner/m", False).sections["data"]
    monkeypatch.setattr(loaded.task, "get_card_metadata", lambda _: {"language": ["en"]})
    monkeypatch.setattr(loaded.task, "describe_stored_data", lambda _: "It holds 8 answers.")
    summary = {"validation": {"rows": 1}, "recipe": {}, "train_rows": 8, "steps": 1, "base_model": "owner/base"}
    card = ModelCard(render_card(create_model_card(loaded, summary, "owner/m", False)))
    assert (card.data.language, card.data.base_model) == (["en"], "owner/base")
    assert "It holds 8 answers." in card.text and "not published" not in card.text
    assert re.search(r"pip install 'transformers[^']*>=5\.\d+", card.text)


def test_card_has_scores_and_escapes_user_text(hub, tmp_path):
    names = ("<img src=x> | **a** [b](c)", "`d` www.example.org &amp; {{ 7 * 7 }}")
    corpus = write_pairs(tmp_path / "pairs.tsv", [names, *generate_spelled_digits(60, 0)])
    columns = {"source_column": names[0], "target_column": names[1]}
    result = s2s_hub.train("g2p", corpus, output=tmp_path / "m", max_steps=2, settings=TINY_SETTINGS, **columns)
    s2s_hub.push(result.output, "owner/m")
    card = ModelCard(hub.get_files()["README.md"].decode())
    assert {score.metric_type: score.metric_value for score in card.data.eval_results} == pytest.approx(
        result.scores, abs=0.006
    )
    cells = [token.children for token in MarkdownIt().enable("table").parse(card.text) if "img" in token.content]
    assert [[(part.type, part.content) for part in cell] for cell in cells] == [[("text", " to ".join(names))]]
