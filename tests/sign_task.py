"""A task that shares nothing with the text tasks: a series in, a label out, with a model of its own."""

from dataclasses import replace
from types import SimpleNamespace

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from s2s_hub import Corpus, Kind, Prediction, Task

LABELS = ["down", "up"]


class SignConfig(PreTrainedConfig):
    model_type = "sign"


class SignModel(PreTrainedModel):
    config: SignConfig

    def __init__(self, config):
        super().__init__(config)
        self.head = torch.nn.Linear(2, 2, bias=False)
        self.post_init()

    def forward(self, series, labels):
        return SimpleNamespace(loss=torch.nn.functional.cross_entropy(self.head(series), labels))


class Sign(Task):
    input_kind, output_kind, metrics = Kind.SERIES, Kind.LABEL, ("exact_match",)

    def is_one_input(self, value):
        return not isinstance(value[0], list)

    def read(self, source):
        return Corpus(source.data, "the series")

    def hold_out(self, corpus, recipe, seed):
        return [replace(corpus, rows=rows) for rows in corpus.rows.train_test_split(0.1, seed=seed).values()]

    def build_processor(self, corpus, recipe):
        return None

    def encode(self, corpus, processor):
        return corpus.rows.map(lambda row: {"label": LABELS.index(row["target"]), "length": 1, "weight": 1})

    def collate(self, batch, processor):
        return {"series": torch.tensor(batch["source"]), "labels": torch.tensor(batch["label"])}

    def build_model(self, corpus, encoded, processor, recipe, budget, base_model=None):
        return SignModel(SignConfig()), recipe.with_defaults(learning_rate=0.01, batch_tokens=32, weight_decay=0.0)

    def load(self, model_directory):
        return SignModel.from_pretrained(model_directory), None

    def predict(self, model, processor, inputs, n_best=1, **options):
        logits = model.head(torch.tensor(inputs, device=model.device))
        return [[Prediction(LABELS[index])] for index in logits.argmax(-1)]
