import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from transformers import AutoModelForSeq2SeqLM

from s2s_hub.models import RecurrentSeq2SeqModel, attention
from s2s_hub.models.configuration_recurrent import LATEST_FORMAT_VERSION
from s2s_hub.utils import hardware
from support.models import EOS, PAD, SHAPES, SOURCES, create_random_model

LABELS = torch.tensor([[7, 8, 9, EOS], [4, EOS, -100, -100], [11, 12, EOS, -100]])


@pytest.fixture(params=SHAPES)
def model(request):
    return create_random_model(**SHAPES[request.param])


def strip_padding(ids):
    return [token for token in ids.tolist() if token != PAD]


@pytest.mark.parametrize("options", [{}, {"num_beams": 4, "num_return_sequences": 3}, {"do_sample": True}])
def test_cached_and_uncached_decoding_agree(model, options):
    results = []
    for use_cache in (True, False):
        torch.manual_seed(0)
        results.append(model.generate(SOURCES, use_cache=use_cache, min_new_tokens=5, **options).tolist())
    assert results[0] == results[1]
    assert len(set(map(tuple, results[0]))) > 1


def test_each_step_reads_one_token(model):
    widths = []
    model.decoder.register_forward_pre_hook(lambda _, inputs: widths.append(inputs[0].shape[1]))
    model.generate(SOURCES, num_beams=3, min_new_tokens=6, max_new_tokens=6)
    assert widths == [1] * 6


@pytest.mark.parametrize("num_beams", [1, 3])
def test_batching_and_padding_do_not_change_an_output(model, num_beams):
    unbatched = [
        strip_padding(model.generate(torch.tensor([strip_padding(row)]), num_beams=num_beams)[0]) for row in SOURCES
    ]
    left = torch.tensor([[PAD] * (9 - len(strip_padding(row))) + strip_padding(row) for row in SOURCES])
    for batch in (SOURCES, left):
        assert list(map(strip_padding, model.generate(batch, num_beams=num_beams))) == unbatched
        scrambled = batch.masked_fill(batch == PAD, 10)
        assert (
            list(map(strip_padding, model.generate(scrambled, attention_mask=batch != PAD, num_beams=num_beams)))
            == unbatched
        )


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
@pytest.mark.parametrize("bidirectional", [True, False])
def test_encoder_matches_torch_rnn_on_packed_sequences(cell, bidirectional):
    model = create_random_model(cell=cell, bidirectional=bidirectional, encoder_layers=1, context="state")
    layer = model.encoder.layers[0]
    reference = getattr(torch.nn, cell.upper())(
        16, 8 if bidirectional else 16, batch_first=True, bidirectional=bidirectional
    )
    backward_weights = (
        {f"{name}_reverse": weight for name, weight in layer.leftward.state_dict().items()} if bidirectional else {}
    )
    reference.load_state_dict(layer.rightward.state_dict() | backward_weights)

    embedded, mask = model.encoder.embedding(SOURCES), SOURCES != PAD
    packed = pack_padded_sequence(layer.norm(embedded), mask.sum(1), batch_first=True)
    expected = model.encoder.norm(embedded + pad_packed_sequence(reference(packed)[0], batch_first=True)[0])
    torch.testing.assert_close(model.encoder(SOURCES).last_hidden_state[mask], expected[mask])

    model.encoder.norm = torch.nn.Identity()
    final = reference(packed)[1][0] if cell == "lstm" else reference(packed)[1]  # [directions, B, H]
    ends = [model.encoder.embedding(ids) for ids in (torch.full((3,), EOS), SOURCES[:, 0])]
    skipped = torch.cat([ends[0][:, :8], ends[1][:, 8:]], -1) if bidirectional else ends[0]
    torch.testing.assert_close(model.encoder(SOURCES).summary, skipped + torch.cat(list(final), -1))


def test_additive_attention_matches_formula_when_computed_in_blocks(monkeypatch):
    layer, states, source = attention.AdditiveAttention(6, 1), torch.randn(1, 3, 6), torch.randn(1, 4, 6)
    scores = [[layer.rating((layer.query(one) + layer.key(other)).tanh()) for other in source[0]] for one in states[0]]
    expected = layer.output(torch.stack(list(map(torch.cat, scores))).softmax(-1) @ source)
    monkeypatch.setattr(attention, "_MAX_BLOCK_ELEMENTS", 24)
    memory = layer.project_memory(source, source, torch.ones(1, 4).bool())
    torch.testing.assert_close(layer(states, memory, states, (), None)[0], expected)


def test_all_weights_get_gradients_and_only_context_only_ignores_decoder_inputs(model):
    bf16 = hardware.can_run_bf16(model.device)
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        model(SOURCES, labels=LABELS, loss_only=True).loss.backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None or not weight.grad.any()] == []
    one, other = (model(SOURCES, decoder_input_ids=torch.tensor([[0, last]] * 3)).logits for last in (5, 6))
    assert torch.equal(one, other) == (model.config.context == "only")


@pytest.mark.parametrize("num_beams", [1, 3])
def test_search_scores_equal_teacher_forcing(model, num_beams):
    output = model.generate(SOURCES, num_beams=num_beams, output_scores=True, return_dict_in_generate=True)
    beams = output.beam_indices if num_beams > 1 else None
    steps = model.compute_transition_scores(output.sequences, output.scores, beams, normalize_logits=num_beams == 1)
    tokens = output.sequences[:, 1:]
    logits = model(SOURCES, decoder_input_ids=output.sequences[:, :-1]).logits
    expected = logits.log_softmax(-1).gather(2, tokens[..., None])[..., 0]
    torch.testing.assert_close(steps[tokens != PAD], expected[tokens != PAD], atol=1e-4, rtol=0)


@pytest.mark.parametrize("num_beams", [1, 3])
def test_padded_prompts_match_unbatched_generation(model, num_beams):
    prompts = torch.tensor([[0, 5, 6, 7], [PAD, PAD, 0, 8], [PAD, 0, 9, 9]])
    options = {"num_beams": num_beams, "max_new_tokens": 5, "min_new_tokens": 5}
    batched = model.generate(SOURCES, decoder_input_ids=prompts, decoder_attention_mask=prompts != PAD, **options)
    for source, prompt, output in zip(SOURCES, prompts, batched, strict=True):
        unbatched = model.generate(
            source[None], decoder_input_ids=torch.tensor([strip_padding(prompt)]), use_cache=False, **options
        )
        assert strip_padding(output) == strip_padding(unbatched[0])


def test_attention_weights_equal_teacher_forcing_and_ignore_padding(model):
    output = model.generate(SOURCES, output_attentions=True, output_hidden_states=True, return_dict_in_generate=True)
    if model.config.attention == "none" and not model.config.transducer:
        assert not any(output.cross_attentions)
        return
    weights = torch.cat([step[-1] for step in output.cross_attentions], dim=2)
    forced = model(SOURCES, decoder_input_ids=output.sequences[:, :-1], output_attentions=True).cross_attentions[-1]
    torch.testing.assert_close(weights, forced, atol=1e-4, rtol=0)
    torch.testing.assert_close(weights[1, ..., :3].sum(-1), torch.ones(weights.shape[1:3]))
    assert len(output.encoder_hidden_states) == model.config.encoder_layers + 1
    assert len(output.decoder_hidden_states[0]) == model.config.decoder_layers + 1


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_fused_loss_and_gradients_match_cross_entropy(model, smoothing):
    model.config.label_smoothing = smoothing
    model.training = True  # Smoothing on, with the layers' dropout still off.
    results = []
    for loss_only in (True, False):
        loss = model(SOURCES.repeat(9, 1), labels=LABELS.repeat(9, 1), loss_only=loss_only).loss
        results.append([loss, *torch.autograd.grad(3 * loss, list(model.parameters()))])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_loss_ignores_padding(model):
    counts = (LABELS != -100).sum(1)
    unbatched = [model(SOURCES[None, row], labels=LABELS[None, row, :count]).loss for row, count in enumerate(counts)]
    torch.testing.assert_close(
        model(SOURCES, labels=LABELS).loss, (torch.stack(unbatched) * counts).sum() / counts.sum()
    )


def test_saving_and_loading_round_trip(model, tmp_path):
    model.save_pretrained(tmp_path)
    loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    assert type(loaded) is RecurrentSeq2SeqModel
    assert (loaded.lm_head.weight is loaded.decoder.embedding.weight) == model.config.tie_word_embeddings
    assert (loaded.encoder.embedding.weight is loaded.lm_head.weight) == (model.config.source_vocab_size is None)
    assert torch.equal(loaded(SOURCES, labels=LABELS).logits, model(SOURCES, labels=LABELS).logits)
    assert torch.equal(loaded.generate(SOURCES), model.generate(SOURCES))


def test_from_pretrained_rejects_missing_weights(model, tmp_path):
    model.save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["decoder.layers.0.recurrence.weight_hh_l0"]
    save_file({name: weight.clone() for name, weight in weights.items()}, tmp_path / "model.safetensors")
    with pytest.raises(OSError, match="weight_hh_l0"):
        AutoModelForSeq2SeqLM.from_pretrained(tmp_path)


def test_from_pretrained_rejects_newer_format_version(model, tmp_path):
    model.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"format_version": LATEST_FORMAT_VERSION + 1}))
    with pytest.raises(Exception, match="Upgrade s2s-hub"):
        AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
