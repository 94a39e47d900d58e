"""The `generation` task: a language model that trains on plain text and continues a prompt."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from s2s_hub import Budget, Corpus, DataSource, Kind, Prediction, Split, Task, UserError, toolkit

if TYPE_CHECKING:
    import transformers
    from datasets import Dataset
    from torch import Tensor
    from transformers import TokenizersBackend

    from s2s_generation import data, sampling, scoring, training
    from s2s_generation.recipe import GenerationRecipe
    from s2s_hub import models
    from s2s_hub.models import RecurrentLMForCausalLM
    from s2s_hub.toolkit import Backend
else:
    transformers = toolkit.lazy_import("transformers")
    data = toolkit.lazy_import("s2s_generation.data")
    sampling = toolkit.lazy_import("s2s_generation.sampling")
    scoring = toolkit.lazy_import("s2s_generation.scoring")
    training = toolkit.lazy_import("s2s_generation.training")
    models = toolkit.lazy_import("s2s_hub.models")


class Generation(Task["RecurrentLMForCausalLM", "TokenizersBackend", "GenerationRecipe"]):
    """An output is the prompt followed by its continuation."""

    description = "a prompt to its continuation"
    input_kind = output_kind = Kind.TEXT
    metrics = ()
    recipe_class = toolkit.deferred("s2s_generation.recipe:GenerationRecipe")
    sequential = accepts_seed = True
    hub_tag = "text-generation"

    def read(self, source: DataSource) -> Corpus:
        return data.read_passages(source)

    def hold_out(self, corpus: Corpus, recipe: GenerationRecipe, seed: int) -> tuple[Corpus, Corpus]:
        return data.hold_out_last_passages(corpus, recipe.valid_rows)

    def build_processor(self, corpus: Corpus, recipe: GenerationRecipe) -> TokenizersBackend:
        return training.build_tokenizer(corpus, recipe)

    def encode(self, corpus: Corpus, processor: TokenizersBackend) -> Dataset:
        return training.encode_passages(corpus, processor)

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: TokenizersBackend,
        recipe: GenerationRecipe,
        budget: Budget,
        base_model: RecurrentLMForCausalLM | None = None,
    ) -> tuple[RecurrentLMForCausalLM, GenerationRecipe]:
        return training.build_model(encoded, processor, recipe, budget, base_model)

    def precompute(
        self,
        train: Split,
        valid: Split,
        model: RecurrentLMForCausalLM,
        processor: TokenizersBackend,
        recipe: GenerationRecipe,
        budget: Budget,
    ) -> tuple[Split, Split]:
        return training.split_into_spans(train, processor, model.config.bos_token_id, recipe.span), valid

    def collate(self, batch: Mapping[str, list[Any]], processor: TokenizersBackend) -> dict[str, Any]:
        return training.collate_spans(batch, processor)

    def load(self, model_directory: Path) -> tuple[RecurrentLMForCausalLM, TokenizersBackend]:
        model = models.RecurrentLMForCausalLM.from_pretrained(model_directory)
        return model, transformers.TokenizersBackend.from_pretrained(model_directory)

    def predict(
        self,
        model: RecurrentLMForCausalLM | Backend,
        processor: TokenizersBackend,
        inputs: Sequence[str],
        n_best: int = 1,
        **options: Any,
    ) -> list[list[Prediction]]:
        """`n_best` is the number of samples for each prompt."""
        assert isinstance(model, models.RecurrentLMForCausalLM)  # The task has no export.
        return sampling.sample_texts(model, processor, inputs, n_best, **options)

    def stream(
        self, model: RecurrentLMForCausalLM, processor: TokenizersBackend, model_input: str, **options: Any
    ) -> Iterator[str | Prediction]:
        return sampling.stream_text(model, processor, model_input, **options)

    def score(
        self, model: RecurrentLMForCausalLM, processor: TokenizersBackend, inputs: Sequence[str], outputs: Sequence[str]
    ) -> list[float]:
        """Return the log-probability of each output as the continuation of its input."""
        return scoring.score_continuations(model, processor, inputs, outputs)

    def measure(
        self, model: RecurrentLMForCausalLM, processor: TokenizersBackend, corpus: Corpus, **options: Any
    ) -> dict[str, float]:
        if unused := sorted(options.keys() - {"batch_size"}):
            raise UserError(f"A language model is scored on the text as it is, so {unused[0]} has no effect. Drop it.")
        return scoring.compute_corpus_scores(model, corpus, training.iter_token_ids(self.encode(corpus, processor)))

    def show(self, prediction: Prediction) -> str:
        return str(prediction.output)

    def embeddings(
        self, model: RecurrentLMForCausalLM, processor: TokenizersBackend
    ) -> dict[str, tuple[Tensor, TokenizersBackend]]:
        return {"target": (model.decoder.embedding.weight, processor)}

    def describe(self, model: RecurrentLMForCausalLM) -> str:
        config = model.config
        return f"A {config.decoder_layers}-layer {config.cell.upper()} language model of width {config.hidden_size}"
