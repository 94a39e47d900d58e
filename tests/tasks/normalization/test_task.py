import pytest

import s2s_hub
from support.synthetic_data import WORDS, write_pairs


def train_pipeline(directory, pairs, **settings):
    settings |= {"hidden_size": 32, "learning_rate": 0.02, "memorize": True}
    corpus = write_pairs(directory / "pairs.tsv", pairs)
    return s2s_hub.pipeline(
        s2s_hub.train("normalization", corpus, output=directory / "m", max_steps=25, settings=settings).output
    )


def test_model_of_single_words_takes_running_text(tmp_path):
    pipe = train_pipeline(tmp_path, [(word.replace("e", "ae"), word) for word in [*WORDS, "red-eyed]"]])
    assert pipe.model.config.copying
    assert pipe("(raed-aeyaed], bluae)\n dog!") == "(red-eyed], blue)\n dog!"


def test_pattern_selects_spans_and_other_text_is_copied(tmp_path):
    pipe = train_pipeline(tmp_path, [("1", "one"), ("2", "two"), ("12", "twelve")], pattern="[0-9]+")
    assert pipe(["Take 12, or 2.", "No digits"]) == ["Take twelve, or two.", "No digits"]


def test_invalid_pattern_is_refused(tmp_path):
    with pytest.raises(s2s_hub.UserError, match="pattern = '\\(' is not valid"):
        train_pipeline(tmp_path, [("1", "one")], pattern="(")
