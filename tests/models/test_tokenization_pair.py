import pytest
from transformers import AutoTokenizer

from s2s_hub.tokenization.training import train_tokenizer


def create_tokenizer(shared):
    return train_tokenizer(["the cat sleeps"] * 9, ["le chat dort"] * 9, "subwords", "subwords", shared=shared)


def test_ids_of_separate_vocabularies_need_explicit_side():
    tokenizer = create_tokenizer(shared=False)
    batch = tokenizer("the cat", text_target="le chat")
    with pytest.raises(ValueError, match=r"tokenizer\.source\.convert_ids_to_tokens"):
        tokenizer.convert_ids_to_tokens(batch["input_ids"])
    assert tokenizer.source.convert_ids_to_tokens(batch["input_ids"]) == [" the", " cat", "</s>"]
    assert tokenizer.target.convert_ids_to_tokens(batch["labels"]) == [" le", " chat", "</s>"]
    assert tokenizer.convert_ids_to_tokens(tokenizer.eos_token_id) == "</s>"


def test_ids_of_shared_vocabulary_are_converted():
    tokenizer = create_tokenizer(shared=True)
    assert tokenizer.convert_ids_to_tokens(tokenizer("the cat")["input_ids"]) == [" the", " cat", "</s>"]


def test_token_is_added_to_both_sides_of_shared_vocabulary(tmp_path):
    tokenizer = create_tokenizer(shared=True)
    assert tokenizer.add_tokens(["zebra"]) == 1
    tokenizer.save_pretrained(tmp_path)
    batch = AutoTokenizer.from_pretrained(tmp_path)("zebra", text_target="zebra")
    assert batch["input_ids"] == batch["labels"] == [len(tokenizer) - 1, tokenizer.eos_token_id]


def test_token_is_added_to_explicit_side_of_separate_vocabularies(tmp_path):
    tokenizer = create_tokenizer(shared=False)
    with pytest.raises(ValueError, match=r"tokenizer\.source\.add_tokens"):
        tokenizer.add_tokens(["zebra"])
    tokenizer.target.add_tokens(["zèbre"])
    tokenizer.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    assert "zèbre" in loaded.get_vocab() and "zèbre" not in loaded.source.get_vocab()
