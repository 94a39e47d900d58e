"""Compares the fast search with the stock one, which `return_dict_in_generate=True` selects."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import GenerationConfig, GenerationMixin

from s2s_hub.models import RecurrentSeq2SeqModel, layers
from s2s_hub.models.generation_search import GreedySearch, SearchConfig
from s2s_hub.tokenization.encoding import pad_to_tensor
from support.models import EOS, PAD, SHAPES, SOURCES, create_random_model, create_terminating_model

BATCHES = st.lists(st.lists(st.integers(3, 14), max_size=7).map(lambda row: [*row, EOS]), min_size=1, max_size=5)


@pytest.fixture
def stock_calls(monkeypatch):
    calls, stock = [], GenerationMixin.generate
    monkeypatch.setattr(GenerationMixin, "generate", lambda *args, **kwargs: calls.append(1) or stock(*args, **kwargs))
    return calls


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=20)
@given(
    rows=BATCHES,
    vocab_size=st.sampled_from([20, 203]),
    beams=st.integers(1, 5),
    max_new_tokens=st.integers(1, 14),
    penalty=st.sampled_from([0.0, 0.6, 1.0, 1.3]),
    phrase_size=st.sampled_from([0, 0, 1, 2]),
)
def test_fast_search_equals_stock_search(shape, rows, vocab_size, beams, max_new_tokens, penalty, phrase_size):
    model, sources = create_terminating_model(shape, vocab_size), pad_to_tensor(rows, PAD)
    options = {"num_beams": beams, "max_new_tokens": max_new_tokens, "no_repeat_phrase_size": phrase_size}
    if beams > 1:
        options |= {"length_penalty": penalty, "num_return_sequences": 1 + max_new_tokens % beams}
    stock = model.generate(sources, return_dict_in_generate=True, output_scores=True, **options)
    sequences, scores = model.generate(sources, with_scores=True, **options)
    assert sequences.tolist() == stock.sequences.tolist()
    if beams > 1:
        torch.testing.assert_close(scores, stock.sequences_scores, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("length_penalty", [0.0, 1.3])
def test_greedy_score_is_length_normalized_log_probability(length_penalty):
    model = create_terminating_model("default", 20)
    with torch.inference_mode():
        search = GreedySearch(model.decoder, model.lm_head, model.config, None)
        tokens, scores = search(model.encoder(SOURCES), SearchConfig(1, 12, length_penalty), math.inf)
        for source, row, score in zip(SOURCES, tokens[:, 0, 1:].tolist(), scores[:, 0], strict=True):
            labels = torch.tensor([row[: row.index(EOS) + 1] if EOS in row else row])
            log_prob = -model(source[None], labels=labels).loss * labels.numel()
            torch.testing.assert_close(score, log_prob / labels.numel() ** length_penalty)


@pytest.mark.parametrize(
    ("options", "uses_fast_path"),
    [
        ({}, True),
        ({"num_beams": 3, "length_penalty": 2.0, "do_sample": False, "attention_mask": SOURCES != PAD}, True),
        ({"generation_config": GenerationConfig(num_beams=2, max_length=5)}, True),
        ({"generation_config": GenerationConfig(repetition_penalty=2.0)}, False),
        ({"do_sample": True}, False),
        ({"use_cache": False}, False),
        ({"num_beams": 2, "early_stopping": True}, False),
        ({"eos_token_id": [EOS, 5]}, False),
        ({"decoder_input_ids": torch.tensor([[0, 5]] * 3)}, False),
    ],
)
def test_generate_uses_fast_path_only_for_supported_options(options, uses_fast_path, stock_calls):
    create_terminating_model("default", 20).generate(SOURCES, **options)
    assert uses_fast_path != bool(stock_calls)


@pytest.mark.parametrize("beams", [1, 3])
def test_parallelized_output_layer_gives_same_tokens(beams, monkeypatch):
    model = create_terminating_model("default", 20)
    expected, calls, stock = model.generate(SOURCES, num_beams=beams), [], torch.baddbmm
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    monkeypatch.setattr(torch, "baddbmm", lambda *args: calls.append(len(args[0])) or stock(*args))
    monkeypatch.setattr(layers, "_MIN_PARALLEL_WEIGHTS", 0)
    assert model.generate(SOURCES, num_beams=beams).equal(expected) and set(calls) == {2}


def test_subclass_overriding_decode_disables_fast_path():
    class ConstantOutputModel(RecurrentSeq2SeqModel):
        def decode(self, *args, **kwargs):
            output = super().decode(*args, **kwargs)
            output.logits[..., 7] += 1000
            return output

    assert (
        ConstantOutputModel(create_random_model().config).generate(SOURCES, max_new_tokens=3).tolist()
        == [[0, 7, 7, 7]] * 3
    )


@pytest.mark.parametrize("beams", [1, 3])
def test_search_returns_best_hypothesis_at_length_or_time_limit(beams):
    model = create_random_model()
    model.lm_head.bias.data[EOS] = -1e4
    sequences = model.generate(SOURCES, num_beams=beams, max_new_tokens=9)
    assert sequences.shape == (3, 10) and (sequences[:, 1:] > EOS).all()
    assert model.generate(SOURCES, num_beams=beams, max_time=0.0).shape == (3, 2)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("option_name", ["no_repeat_phrase_size", "no_repeat_ngram_size"])
def test_search_ends_when_all_other_tokens_are_blocked(beams, option_name):
    model = create_random_model()
    model.lm_head.bias.data[:3] = torch.tensor([-2e4, -2e4, -1e4])
    for row in model.generate(SOURCES, num_beams=beams, max_new_tokens=30, **{option_name: 1}).tolist():
        tokens = row[1 : row.index(EOS)]
        assert tokens and len(set(tokens)) == len(tokens)
