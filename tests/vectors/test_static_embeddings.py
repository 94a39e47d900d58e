import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

import s2s_hub
from s2s_hub import UserError
from s2s_hub.vectors.initialization import check_vectors_source
from s2s_hub.vectors.static_embeddings import load_static_embeddings
from support.hub_server import Repository
from support.synthetic_data import WORDS, write_pairs

TOKENS = ["[UNK]", *WORDS, "##s", "kitten"]
TABLE = np.random.default_rng(0).normal(size=(len(TOKENS), 16)).astype(np.float32)
TABLE[-1] = TABLE[TOKENS.index("cat")]


@pytest.fixture
def embeddings_directory(tmp_path):
    (directory := tmp_path / "static").mkdir()
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(TOKENS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["[UNK]"])
    tokenizer.save(str(directory / "tokenizer.json"))
    save_file({"embeddings": TABLE}, directory / "model.safetensors")
    (directory / "config.json").write_text(json.dumps({"model_type": "model2vec"}))
    return directory


def publish_directory(hub, directory):
    files = {path.name: path.read_bytes() for path in directory.iterdir()}
    hub.repositories["model"]["owner/static"] = Repository(False, [files])


def test_word_vector_is_sum_of_its_tokens(embeddings_directory):
    actual = load_static_embeddings(embeddings_directory).embed_words(["cats", "##s", "zebra"])
    np.testing.assert_allclose(actual, [TABLE[-1] + TABLE[-2], TABLE[-2], np.zeros(16)])


def test_quantized_vocabulary_is_expanded(embeddings_directory):
    tensors = {"embeddings": TABLE[:2], "mapping": np.arange(len(TOKENS)) % 2, "weights": np.arange(len(TOKENS)) / 2}
    save_file(tensors, embeddings_directory / "model.safetensors")
    np.testing.assert_allclose(load_static_embeddings(embeddings_directory).embed_words([TOKENS[3]]), [1.5 * TABLE[1]])


def test_classifier_uses_hub_embeddings_and_needs_no_download(hub, embeddings_directory, tmp_path):
    publish_directory(hub, embeddings_directory)
    rows = [
        (f"{first} {second}", "feline" if "cat" in (first, second) else "other") for first in WORDS for second in WORDS
    ]
    settings = {"vectors": "owner/static", "hidden_size": 8}
    s2s_hub.train(
        "classification", write_pairs(tmp_path / "a.tsv", rows), output=tmp_path / "m", max_steps=2, settings=settings
    )
    hub.down = True
    shutil.rmtree(tmp_path / "cache")
    pipe = s2s_hub.pipeline(tmp_path / "m")
    assert pipe.task.get_card_metadata(pipe.model) == {"base_model": "owner/static"}
    kitten, zebra = (best.details["probabilities"]["feline"] for best, *_ in pipe.predict(["kitten", "zebra"]))
    assert kitten > 0.5 > zebra


def test_other_model_is_refused_before_its_weights_are_downloaded(hub, embeddings_directory):
    (embeddings_directory / "config.json").write_text(json.dumps({"model_type": "bert"}))
    publish_directory(hub, embeddings_directory)
    with pytest.raises(UserError, match="not a static embedding model"):
        check_vectors_source("owner/static")
    assert not any("safetensors" in str(name) for name in hub.fetched)


def test_mistyped_file_name_is_not_a_hub_id():
    with pytest.raises(UserError, match=r"private/glove\.txt") as error:
        check_vectors_source("private/glove.txt")
    assert "Hub" not in str(error.value)
