import pickle
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from s2s_hub import UserError
from s2s_hub.tokenization.encoding import encode_texts
from s2s_hub.tokenization.training import train_tokenizer
from support.synthetic_data import generate_pronunciations, generate_reversed_words, generate_spelled_digits

UNITS = ["subwords", "characters", "words", "symbols"]
PAIRS = [*generate_reversed_words(200, 0), *[("Café </s> <0x41>, hʰ!", "Un café </s> <pad> <0x41> ▁ l'été, ﬁn !")] * 20]


def train_on_pairs(pairs, *args, **kwargs):
    return train_tokenizer(*map(list, zip(*pairs, strict=True)), *args, **kwargs)


def get_units(tokenizer):
    return tokenizer.init_kwargs["source_units"], tokenizer.init_kwargs["target_units"]


@pytest.fixture(scope="module", params=UNITS)
def tokenizer(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tokenizer")
    train_on_pairs(PAIRS, request.param, request.param, shared=False).save_pretrained(directory)
    return AutoTokenizer.from_pretrained(directory)


@given(st.text() | st.lists(st.sampled_from(["</s>", "<s>", "<pad>", "<0x41>", " ", "▁", "cat", "\n"])).map("".join))
@example("  two  spaces, a tab\t, e\u0301 and 🙂 ")
@example("</s>")
def test_target_round_trip_is_lossless(tokenizer, text):
    ids = tokenizer(text_target=text)["input_ids"]
    assert tokenizer.decode(ids, skip_special_tokens=True) == text
    for sequence in (ids, tokenizer(text)["input_ids"]):
        assert [token for token in sequence if token in tokenizer.all_special_ids] == [tokenizer.eos_token_id]


def test_source_normalization_is_nfc_not_nfkc(tokenizer):
    assert tokenizer.encode("Cafe\u0301") == tokenizer.encode("Café") == tokenizer("Café\n")["input_ids"]
    assert tokenizer.encode("hʰ") != tokenizer.encode("hh")
    assert tokenizer.encode("Café") != tokenizer.encode("café")


def test_tokenization_for_each_unit_type():
    pairs = [("t͡ʃa, cats!", "x")] * 9 + [("dogs", "x")]
    tokens = {unit_type: train_on_pairs(pairs, unit_type).tokenize("cats! ta") for unit_type in UNITS}
    assert tokens["characters"] == list("cats! ta")
    assert tokens["words"] == [" cats", "!", " ", "t", "a"]
    assert tokens["symbols"] == [" cats!", " ", "t", "a"]
    assert tokens["subwords"][:2] == [" cats", "!"]


def test_units_are_inferred_from_corpus():
    assert get_units(train_on_pairs(generate_spelled_digits(500, 0))) == ("characters", "symbols")
    assert get_units(train_on_pairs(generate_pronunciations(50, 0))) == ("characters", "symbols")
    assert get_units(train_on_pairs([(target, source) for source, target in generate_spelled_digits(500, 0)])) == (
        "subwords",
        "characters",
    )
    open_set = [(f"name {word} here", f"nom {word} ici") for word, _ in generate_pronunciations(500, 0)]
    assert get_units(train_on_pairs(open_set)) == ("subwords", "subwords")


def test_vocabulary_is_shared_only_for_same_script():
    shared_tokenizer = train_on_pairs(generate_reversed_words(100, 0), "subwords", "subwords")
    assert shared_tokenizer.get_vocab() == shared_tokenizer.source.get_vocab()
    separate_tokenizer = train_on_pairs([("我喜欢猫。", "I like cats.")] * 10, "subwords", "subwords")
    assert "猫" in separate_tokenizer.source.get_vocab()
    assert "猫" not in separate_tokenizer.get_vocab()
    with pytest.raises(UserError, match="same units"):
        train_on_pairs(PAIRS, "words", "characters", shared=True)


def test_source_is_lowercased_for_single_case_corpus():
    tokenizer = train_on_pairs(generate_pronunciations(50, 0))
    assert tokenizer.encode("Cisha") == tokenizer.encode("cisha")


def test_rare_character_variants_are_normalized():
    pairs = [("it's a cat", "c'est un chat")] * 200
    tokenizer = train_on_pairs([*pairs, ("it’s", "c’est")])
    assert tokenizer.encode("it’s\u00a0a  cat") == tokenizer.encode("it's a cat")
    assert tokenizer.decode(tokenizer(text_target="c’est  ")["input_ids"], skip_special_tokens=True) == "c’est  "
    distinguishing_tokenizer = train_on_pairs([*pairs, *[("it’s  a", "c’est")] * 20])
    assert len({tuple(distinguishing_tokenizer.encode(text)) for text in ("it’s a", "it's a", "it's  a")}) == 3


def test_unseen_hangul_syllable_is_encoded_as_jamo():
    syllables = [chr(code) for code in range(0xAC00, 0xD7A4, 11)]
    assert "한" not in syllables
    tokenizer = train_on_pairs([(syllable, "a b") for syllable in syllables], "characters")
    assert tokenizer.tokenize("한") == list(unicodedata.normalize("NFD", "한"))


def test_call_encodes_source_and_target_with_padding():
    tokenizer = pickle.loads(pickle.dumps(train_on_pairs(generate_spelled_digits(200, 0))))
    tokenizer.padding_side = "left"
    batch = tokenizer(["12", "3456"], text_target=["one two", "three"], padding=True, return_tensors="pt")
    assert set(batch) == {"input_ids", "attention_mask", "labels"}
    assert batch["attention_mask"].tolist() == [[0, 0, 1, 1, 1], [1] * 5]
    assert tokenizer.source.batch_decode(batch["input_ids"], skip_special_tokens=True) == ["12", "3456"]
    assert tokenizer.batch_decode(batch["labels"], skip_special_tokens=True) == ["one two", "three"]


def test_missing_source_tokenizer_file_raises(tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "source_tokenizer.json").unlink()
    with pytest.raises(OSError):
        AutoTokenizer.from_pretrained(tmp_path)


def test_special_tokens_are_encoded_as_text_after_pickling():
    tokenizer = pickle.loads(pickle.dumps(train_tokenizer(["a b"] * 9, ["b a"] * 9)))
    assert encode_texts(tokenizer, ["a </s> b"])[0].count(tokenizer.eos_token_id) == 1
