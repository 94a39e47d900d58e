"""Small seq2seq models with random weights."""

import tomllib
from functools import cache

import torch

from s2s_hub.models import RecurrentSeq2SeqConfig, RecurrentSeq2SeqModel
from s2s_hub.tasks import registry
from s2s_hub.tasks.recipe import find_recipe_files

PAD, EOS = 1, 2
SOURCES = torch.tensor([[5, 6, 7, 8, 9, EOS], [9, 4, EOS, PAD, PAD, PAD], [EOS, PAD, PAD, PAD, PAD, PAD]])
RECIPES = {name: tomllib.loads(file.read_text()) for name, file in find_recipe_files(registry.load_task("g2p")).items()}
SHAPES = {
    **{name: {key: recipe[key] for key in recipe if key != "source_units"} for name, recipe in RECIPES.items()},
    "copying": {"copying": True},
    "separate": {"source_vocab_size": 15, "encoder_layers": 1, "decoder_layers": 3, "attention_heads": 1},
    "tracking": {"tracking": True, "source_vocab_size": 15, "tie_word_embeddings": False},
    "transducer": {"transducer": True, "attention": "none", "ngram_buckets": 64, "source_vocab_size": 20},
    "copying-transducer": {"transducer": True, "decoder_layers": 1, "copying": True},
    "plain-rnn": {"cell": "rnn", "context": "state"},
    "one-way-gru": {"cell": "gru", "bidirectional": False, "context": "every", "attention": "dot"},
}


def create_random_model(vocab_size=20, **shape):
    """Random, with weights large enough that outputs depend on the source and on the history."""
    torch.manual_seed(1)
    model = RecurrentSeq2SeqModel(RecurrentSeq2SeqConfig(vocab_size=vocab_size, hidden_size=16, **shape))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.ndim == 2 and "embedding" not in name:
                weight *= 4
        model.lm_head.bias[:2] = -100
        if model.encoder.ngram_embedding:
            model.encoder.ngram_embedding.weight.normal_(std=0.2)
        if model.decoder.transducer:
            model.decoder.transducer.head.bias[0] -= 3 if model.config.copying else 100
    model.generation_config.max_length = 12
    return model.eval()


@cache
def create_terminating_model(shape, vocab_size):
    """Its outputs end at various lengths."""
    model = create_random_model(**SHAPES[shape], vocab_size=vocab_size)
    model.lm_head.bias.data[EOS] = 0.5 if vocab_size < 100 else 2.5
    return model
