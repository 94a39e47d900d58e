import pytest
from transformers import AutoTokenizer

import s2s_hub
from s2s_hub.tasks import registry

STEMS = ["mach", "lach", "kauf", "spiel", "wohn", "lern", "sag", "frag", "koch", "lob", "dreh", "pack"]
FORMS = {"V.PTCP;PST": "ge{}t", "V;PST;3;SG": "{}te", "V;PRS;2;SG": "{}st"}
SETTINGS = {"hidden_size": 32, "batch_tokens": 200, "learning_rate": 0.02, "dropout": 0.1, "synthetic_rows": 500}


@pytest.fixture(scope="module")
def unimorph_path(tmp_path_factory):
    paradigms = ("".join(f"{stem}en\t{form.format(stem)}\t{tags}\n" for tags, form in FORMS.items()) for stem in STEMS)
    path = tmp_path_factory.mktemp("inflection") / "deu"
    path.write_text("\n".join(paradigms), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def model_directory(unimorph_path):
    output, settings = unimorph_path.with_name("model"), SETTINGS | {"memorize": False}
    return s2s_hub.train("inflection", unimorph_path, output=output, max_steps=80, settings=settings).output


def test_model_inflects_unseen_lemmas(model_directory):
    inputs = ["pochen\tV.PTCP;PST", "rauchen V;PST;3;SG", "schwören\tV; PRS; 2; SG"]
    assert s2s_hub.pipeline(model_directory)(inputs) == ["gepocht", "rauchte", "schwörst"]


def test_each_tag_is_one_token(model_directory):
    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    assert tokenizer.tokenize("loben\tV.PTCP;PST") == [*"loben", "\tV.PTCP", ";PST"]


@pytest.mark.parametrize(("text", "message"), [("loben", "no tags"), ("loben\tV;FUT", "unknown tag 'FUT'")])
def test_missing_and_unknown_tags_are_reported(model_directory, text, message):
    (prediction,) = s2s_hub.pipeline(model_directory).predict([text])[0]
    assert prediction.confidence == 0
    assert message in prediction.warnings[0]


def test_fine_tuning_adds_tags_and_letters(model_directory, tmp_path):
    rows = [("loben\tV;IMP", "lobe"), ("grüßen\tV;IMP", "grüße"), ("loben\tV;PST;3;SG", "lobte")]
    result = s2s_hub.train(
        "inflection",
        rows,
        from_model=model_directory,
        output=tmp_path / "m",
        max_steps=30,
        settings={"learning_rate": 0.02},
    )
    predictions = [best for (best,) in s2s_hub.pipeline(result.output).predict([source for source, _ in rows])]
    assert [(best.output, best.warnings) for best in predictions] == [(target, ()) for _, target in rows]


def test_swapped_columns_give_lemmatization_rows(unimorph_path):
    task = registry.load_task("inflection")
    row = task.read(s2s_hub.DataSource(unimorph_path, source_column=2, target_column=1)).rows[0]
    assert (row["source"], row["target"]) == ("gemacht\tV.PTCP;PST", "machen")
