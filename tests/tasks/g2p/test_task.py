import pytest
from transformers import AutoTokenizer

import s2s_hub
from s2s_hub.toolkit import LookupTable
from support.paths import SAVED_DIRECTORY
from support.synthetic_data import generate_pronunciations, generate_unseen_pairs, write_pairs


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("g2p")
    lexicon = write_pairs(directory / "lexicon.tsv", [*generate_pronunciations(300, 0), ("Lilo", "l i l o")])
    settings = {"hidden_size": 32, "batch_tokens": 150, "learning_rate": 0.02, "dropout": 0, "synthetic_rows": 300}
    return s2s_hub.train("g2p", lexicon, output=directory / "model", max_steps=100, settings=settings).output


@pytest.fixture(scope="module")
def pipe(model_directory):
    return s2s_hub.pipeline(model_directory)


def test_transducer_generalizes_from_small_lexicon(pipe):
    words, expected = zip(*generate_unseen_pairs(generate_pronunciations, 50), strict=True)
    assert pipe.model.config.transducer
    assert pipe(list(words)) == list(expected)


def test_one_capitalized_entry_does_not_prevent_case_folding(model_directory):
    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    assert tokenizer("LiMo").input_ids == tokenizer("limo").input_ids


@pytest.mark.parametrize("is_released", [False, True])
def test_running_text_is_pronounced_word_by_word(pipe, is_released):
    pipe = s2s_hub.pipeline(SAVED_DIRECTORY / "seq2seq-1") if is_released else pipe
    (prediction,) = pipe.predict(["Cisha, COTUMÉ!"])[0]
    assert (prediction.output, prediction.warnings) == ("t͡ʃ i ʃ a | kʰ o t u m e", ())
    assert prediction.confidence > 0.5


def test_digits_are_reported_unless_lookup_has_them(pipe):
    (prediction,) = pipe.predict(["cisha 42 lomi7"])[0]
    assert (prediction.output, prediction.confidence) == ("t͡ʃ i ʃ a |  | l o m i", 0)
    assert ["'42'" in prediction.warnings[0], "'7' in 'lomi7'" in prediction.warnings[1]] == [True, True]
    lexicon = LookupTable([("42", "f o"), ("cisha", "s i")])
    (prediction,) = pipe.predict(["Cisha 42, lomi."], lookup=lexicon)[0]
    assert (prediction.output, prediction.warnings) == ("s i | f o | l o m i", ())


def test_confidence_is_low_for_words_unlike_lexicon(pipe):
    familiar, *unfamiliar = (best.confidence for (best,) in pipe.predict(["lomita", "mttlsc", "жук", "lomi" * 8]))
    assert familiar > 0.8
    assert max(unfamiliar) < 0.1


def test_export_gives_same_outputs_and_confidence(pipe, model_directory, tmp_path):
    s2s_hub.export(model_directory, tmp_path / "export")
    texts, exported = ["Cisha lomi", "a", "mttlsc 4", "tumesholi"], s2s_hub.pipeline(tmp_path / "export")
    for num_beams in (1, 4):
        expected, actual = ([best for (best,) in each.predict(texts, num_beams=num_beams)] for each in (pipe, exported))
        assert [best.output for best in actual] == [best.output for best in expected]
        assert [best.confidence for best in actual] == pytest.approx([best.confidence for best in expected], abs=1e-3)


def test_fine_tuning_keeps_architecture_of_released_model(tmp_path):
    rows, base_directory = generate_pronunciations(60, 0), SAVED_DIRECTORY / "seq2seq-1"
    result = s2s_hub.train("g2p", rows, from_model=base_directory, output=tmp_path / "m", max_steps=2)
    pipe = s2s_hub.pipeline(result.output)
    assert (pipe.model.config.transducer, pipe.model.config.format_version) == (False, 1)
    assert pipe("cisha") == "t͡ʃ i ʃ a"


def test_tiny_lexicon_has_no_unseen_characters_in_its_own_rows(tmp_path):
    pairs = [("jazz", "dʒ æ z"), ("Quiz", "k w ɪ z"), ("fox", "f ɒ k s")]
    lexicon = write_pairs(tmp_path / "lexicon.tsv", pairs)
    settings = {"hidden_size": 32, "memorize": True, "learning_rate": 0.02}
    pipe = s2s_hub.pipeline(
        s2s_hub.train("g2p", lexicon, output=tmp_path / "m", max_steps=60, settings=settings).output
    )
    predictions = [best for (best,) in pipe.predict([word for word, _ in pairs] + ["fog"])]
    assert [(best.output, best.unseen) for best in predictions[:3]] == [(phones, "") for _, phones in pairs]
    assert predictions[3].unseen == "g"
