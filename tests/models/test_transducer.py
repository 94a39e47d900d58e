from itertools import product

import pytest
import torch

from s2s_hub.models import transducer
from support.models import EOS, SOURCES, create_random_model

LABELS = torch.tensor([[5, 260, 270, EOS]] * 3)


@pytest.fixture
def model():
    """Its vocabulary has byte tokens, which have no emission classes."""
    return create_random_model(280, transducer=True, copying=True, decoder_layers=1)


def test_probability_equals_sum_over_all_alignments(model):
    input_ids, labels = torch.tensor([[260, 261, EOS]]), [260, 270, EOS]
    layer, source = model.decoder.transducer, model.encoder(input_ids)
    layer.head.bias.data[1] = -100  # No fallback.
    layer_inputs = []
    layer.register_forward_pre_hook(lambda _, inputs: layer_inputs.append(inputs[0]))
    actual = model.compute_log_probs(source, torch.tensor([labels]))[0]
    states = layer_inputs[0]
    emissions, transitions, jumps = (
        tensor[0] for tensor in layer._compute_probabilities(states, layer.project_memory(source))
    )
    expected = 0
    for alignment in product(range(3), repeat=3):
        probability = 1
        for step, (label, previous, position) in enumerate(zip(labels, (0, *alignment), alignment, strict=False)):
            *offsets, jump = transitions[step, previous]
            advance = sum(value for offset, value in enumerate(offsets) if min(previous + offset, 2) == position)
            copy = emissions[step, position, 0] * (input_ids[0, position] == label)
            emit = emissions[step, position, 2 if label == EOS else label - 256]
            probability *= (advance + jump * jumps[step, position]) * (emit + copy)
        expected += probability
    torch.testing.assert_close(actual, expected.log())


def test_distribution_is_normalized_and_matches_fused_loss(model):
    output = model(SOURCES, labels=LABELS)
    torch.testing.assert_close(output.logits.logsumexp(-1), torch.zeros(3, 4), atol=1e-5, rtol=0)
    torch.testing.assert_close(model(SOURCES, labels=LABELS, loss_only=True).loss, output.loss)


def test_blocks_give_same_logits(model, monkeypatch):
    expected = model(SOURCES, labels=LABELS).logits
    monkeypatch.setattr(transducer, "_MAX_BLOCK_ELEMENTS", 3 * SOURCES.numel() * 16)
    torch.testing.assert_close(model(SOURCES, labels=LABELS).logits, expected)


def test_added_tokens_are_generated_by_fallback(model):
    model.resize_token_embeddings(283, mean_resizing=False)
    logits = model(SOURCES, labels=LABELS.where(LABELS != 270, 282)).logits
    torch.testing.assert_close(logits.logsumexp(-1), torch.zeros(3, 4), atol=1e-5, rtol=0)
    assert logits.shape[2] == 283
