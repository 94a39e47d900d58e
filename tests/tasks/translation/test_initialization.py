"""The defaults that shorten translation training."""

import random

import torch

from s2s_hub import Budget
from s2s_hub.models import RecurrentSeq2SeqConfig, RecurrentSeq2SeqModel
from s2s_hub.models.loss import projected_cross_entropy
from s2s_hub.tasks import registry
from s2s_hub.text.embedding_initialization import initialize_from_alignments
from support.models import create_random_model


def test_sampled_loss_and_gradient_estimate_full_softmax():
    torch.manual_seed(0)
    head, states = torch.nn.Linear(8, 2000), torch.randn(4, 10, 8, requires_grad=True)
    head.bias.data = -torch.arange(1, 2001.0).log()
    labels = head.bias.softmax(0).multinomial(40, replacement=True).view(4, 10)

    def compute_loss_and_gradients(sampled):
        loss = projected_cross_entropy(states, head, labels, 0.1, sampled).mean()
        return loss, *torch.autograd.grad(loss, (states, head.bias))

    estimates_by_sample = [compute_loss_and_gradients(200) for _ in range(100)]
    assert (estimates_by_sample[0][2] != 0).sum() == 256
    for full, estimates in zip(compute_loss_and_gradients(0), zip(*estimates_by_sample, strict=True), strict=True):
        assert (torch.stack(estimates).mean(0) - full).norm() < 0.05 * full.norm()


def test_alignment_initialization_maps_tokens_to_translations():
    rng, model = random.Random(0), create_random_model(40, source_vocab_size=30, tie_word_embeddings=False)
    words = dict(zip(range(3, 30), rng.sample(range(3, 40), 27), strict=True))
    sources = [rng.sample(list(words), rng.randint(3, 8)) for _ in range(500)]
    targets = [[words[word] for word in rng.sample(source, len(source))] for source in sources]
    initialize_from_alignments(model, sources, targets)
    nearest = (model.encoder.embedding.weight @ model.lm_head.weight.T).argmax(1)
    assert sum(nearest[word] == translation for word, translation in words.items()) >= 25


def test_untrained_coverage_attention_attends_to_next_position():
    torch.manual_seed(0)
    model = RecurrentSeq2SeqModel(RecurrentSeq2SeqConfig(vocab_size=20, decoder_layers=1, tracking=True)).eval()
    model.decoder.layers[0].attention.query.weight.data.zero_()
    output = model(torch.arange(10, 18)[None], decoder_input_ids=torch.tensor([[10, 11, 14]]), output_attentions=True)
    weights = output.cross_attentions[0][0].mean(0)
    assert weights.argmax(1).tolist() == [1, 2, 5]
    assert weights[2].topk(3, largest=False).indices.sort().values.tolist() == [0, 1, 4]


def test_only_tracking_requires_format_version_2():
    assert [RecurrentSeq2SeqConfig(tracking=value).format_version for value in (False, True)] == [1, 2]


def test_fine_tuning_inherits_architecture():
    recipe = registry.load_task("translation").recipe_class(shared_vocab=False)
    new, tuned = (
        value.resolve_defaults(500_000, 6000, Budget(None, 2, 2e11))
        for value in (recipe, recipe.inherit_from(create_random_model().config))
    )
    assert (new.tracking, new.tie_word_embeddings, tuned.tracking, tuned.tie_word_embeddings) == (
        True,
        False,
        False,
        True,
    )


def test_depth_follows_budget_unless_set():
    def resolve_defaults(minutes, **settings):
        recipe = (
            registry.load_task("translation")
            .recipe_class(**settings)
            .resolve_defaults(500_000, 6000, Budget(None, minutes, 2e11))
        )
        return recipe.encoder_layers, recipe.decoder_layers, recipe.sampled_tokens, recipe.counted_start

    assert resolve_defaults(2) == (1, 1, 600, True)
    assert resolve_defaults(30) == resolve_defaults(None) == (2, 2, 0, True)
    assert resolve_defaults(2, encoder_layers=3, counted_start=False) == (3, 1, 600, False)
    assert resolve_defaults(2, attention="dot") == (2, 2, 0, False)
    assert resolve_defaults(2, copying=True) == (1, 1, 0, True)
