import shutil

import pytest

import s2s_hub
from support.paths import SAVED_DIRECTORY

SOURCE, TARGET = "cat sees red fish.", "fish red sees cat."


@pytest.fixture(scope="module")
def pipe(translation_model_directory):
    return s2s_hub.pipeline(translation_model_directory)


def test_paragraph_is_translated_sentence_by_sentence(pipe):
    paragraph = f"{SOURCE} dog eats bird.\n\nblue bird runs."
    assert pipe(paragraph) == f"{TARGET} bird eats dog.\n\nruns bird blue."
    assert pipe(paragraph, n_best=2)[0] == pipe(paragraph)


def test_missing_full_stop_is_added(pipe):
    assert pipe("red cat runs") == "runs cat red."


@pytest.mark.parametrize("span", ["52", "{0}", "%s", "desk@example.org", "Zbigniew"])
def test_trained_model_places_span_absent_from_corpus(pipe, span):
    [[prediction]] = pipe.predict(f" cat {span} red fish.\n")
    assert (prediction.output, prediction.warnings) == (f" fish red {span} cat.\n", ())


def test_every_interface_applies_case_spans_and_glossary(pipe, translation_model_directory, cli, tmp_path):
    text, expected = "CAT {0} RED FISH. 🎂", "FISH rouge {0} CAT. 🎂"
    (glossary := tmp_path / "terms.tsv").write_text("red\trouge\nblue\tbleu\n")
    assert pipe(text, glossary={"red": "rouge"}) == pipe(text, n_best=3, glossary=glossary)[0] == expected
    assert list(pipe.stream(text, glossary=glossary)) == [expected]
    assert cli("predict", translation_model_directory, text, "--glossary", glossary)[1] == f"{expected}\n"
    assert s2s_hub.pipeline(translation_model_directory, int8=True)(text, glossary=glossary) == expected


def test_lookup_answers_single_sentences_of_paragraph(pipe):
    assert pipe(f"dog has 2 cats. {SOURCE}", lookup={"dog has 2 cats.": "stored."}) == f"stored. {TARGET}"


def test_attention_map_shows_span_in_place_of_placeholder(pipe):
    text = "cat desk@example.org red fish. dog eats bird."
    first, second = pipe.task.align(pipe.model, pipe.processor, text, pipe.predict(text)[0][0])
    assert first.inputs[:2] == ["cat", "desk@example.org"] and "desk@example.org" in first.outputs
    assert second.outputs[:3] == ["bird", "eats", "dog."]


def test_model_from_earlier_release_keeps_spans(tmp_path):
    model_directory = shutil.copytree(SAVED_DIRECTORY / "checkpoint-translation-1/local/checkpoint", tmp_path / "model")
    output = s2s_hub.pipeline(model_directory)(" CAT {0} 1987 <b>DOG</b> 🎂 FISH.\n", max_new_tokens=8)
    assert [output.count(span) for span in ("{0}", "1987", "<b>", "</b>", "🎂")] == [1] * 5
    assert output.startswith(" ") and output.endswith("\n")


def test_attention_map_labels_more_spans_than_placeholder_tokens(pipe):
    text = "cat {a} {b} {c} {d} {e} {f} {g} {h} fish."
    [alignment] = pipe.task.align(pipe.model, pipe.processor, text, pipe.predict(text)[0][0])
    assert "".join(alignment.inputs) == text.replace(" ", "")
