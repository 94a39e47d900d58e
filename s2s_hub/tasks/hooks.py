"""The hooks of a task, grouped by caller. Plugins subclass `Task`, which inherits all five groups.

Hooks are called with positional arguments, so an override may rename its parameters.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from s2s_hub.errors import UserError
from s2s_hub.tasks.types import Alignment, Budget, Chart, Corpus, DataSource, FinalPhase, Kind, Prediction, Split
from s2s_hub.utils.lazy_imports import deferred

if TYPE_CHECKING:
    from datasets import Dataset
    from torch import Tensor
    from transformers import PreTrainedTokenizerBase

    from s2s_hub.backends.base import Backend
    from s2s_hub.tasks.recipe import Recipe


class TrainingHooks[ModelT, ProcessorT, RecipeT](ABC):
    """Called by `train`, in the order of definition."""

    recipe_class: ClassVar[type[Recipe]] = deferred("s2s_hub.tasks.recipe:Recipe")
    sequential: ClassVar[bool] = False
    """Whether row i of each batch must be the example that follows row i of the previous batch."""

    @abstractmethod
    def read(self, source: DataSource) -> Corpus:
        """Read one split, and log what was read and what was skipped."""

    def prepare_fine_tuning(
        self, corpus: Corpus, recipe: RecipeT, base_model: ModelT, processor: ProcessorT
    ) -> tuple[RecipeT, ProcessorT]:
        """Adapt the recipe and the base model's processor to `corpus`, at the start of a run with `--from`."""
        return recipe, processor

    def settle(self, corpus: Corpus, recipe: RecipeT) -> RecipeT:
        """Resolve the recipe keys that depend on the corpus, before any row is held out."""
        return recipe

    @abstractmethod
    def hold_out(self, corpus: Corpus, recipe: RecipeT, seed: int) -> tuple[Corpus, Corpus]:
        """Split `corpus` into training and validation rows, with no leakage between them."""

    def augment(self, corpus: Corpus, recipe: RecipeT, seed: int) -> Corpus:
        """Return the rows to train on, derived from the training split."""
        return corpus

    @abstractmethod
    def build_processor(self, corpus: Corpus, recipe: RecipeT) -> ProcessorT:
        """Build the tokenizer or other preprocessor from the training split."""

    @abstractmethod
    def encode(self, corpus: Corpus, processor: ProcessorT) -> Dataset:
        """Preprocess each example once.

        Two columns are required: `length`, the example's share of `batch_tokens`, and `weight`, the number of terms
        that it contributes to the mean loss.
        """

    @abstractmethod
    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: ProcessorT,
        recipe: RecipeT,
        budget: Budget,
        base_model: ModelT | None = None,
        /,
    ) -> tuple[ModelT, RecipeT]:
        """Build a model sized for the corpus and the budget, or adapt `base_model` when fine-tuning.

        Also return the resolved recipe, which must have `learning_rate` and `batch_tokens`.
        """

    def precompute(
        self, train: Split, valid: Split, model: ModelT, processor: ProcessorT, recipe: RecipeT, budget: Budget
    ) -> tuple[Split, Split]:
        """Do per-example work that needs the model, such as running a frozen backbone."""
        return train, valid

    @abstractmethod
    def collate(self, batch: Mapping[str, list[Any]], processor: ProcessorT) -> dict[str, Any]:
        """Convert encoded examples, given by column, into the arguments of `model(**batch).loss`."""

    def final_phase(self, train: Split, model: ModelT, processor: ProcessorT, recipe: RecipeT) -> FinalPhase | None:
        """Return a second training phase with its own loss, if the task has one."""
        return None

    def calibrate(self, valid: Split, model: ModelT, processor: ProcessorT) -> None:
        """Adjust the trained model on the validation rows, after they have been scored."""
        return

    def refit(self, examples: Split, model: ModelT, processor: ProcessorT, recipe: RecipeT) -> None:
        """Fit the model's closed-form parts again on `examples`: the training rows and those held out from them."""
        return


class InferenceHooks[ModelT, ProcessorT](ABC):
    """Called by the pipeline, the command line and the demo."""

    name: str
    description: ClassVar[str] = ""
    """A few words on the input and the output, for the demo."""
    input_kind: ClassVar[Kind]
    output_kind: ClassVar[Kind]
    accepts_seed: ClassVar[bool] = False
    """Whether `predict` and `stream` take the option `seed`. Otherwise the pipeline seeds torch around the call."""
    accepts_lookup: ClassVar[bool] = False
    """Whether `predict` takes the option `lookup`, a `LookupTable` for the segments of an input.

    The pipeline itself looks up whole inputs.
    """
    predict_options: ClassVar[frozenset[str] | None] = None
    """The options that `predict` honours beside `batch_size`. The pipeline refuses any other.

    With `None` it passes every option on, as a task that calls `generate()` needs.
    """

    def is_one_input(self, value: Any) -> bool:
        """Distinguish one input from a batch. Override it if an input is itself a collection."""
        return isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)

    @abstractmethod
    def load(self, model_directory: Path, /) -> tuple[ModelT, ProcessorT]:
        """Load a saved model and its processor, without running any code from `model_directory`."""

    def prepare_input(self, model: ModelT, processor: ProcessorT, model_input: Any) -> Any:
        """Return a form of one input that `predict` and `align` both take, so that shared work is done once."""
        return model_input

    @abstractmethod
    def predict(
        self, model: ModelT | Backend, processor: ProcessorT, inputs: Sequence[Any], n_best: int = 1, **options: Any
    ) -> list[list[Prediction]]:
        """Return up to `n_best` outputs for each input, best first.

        `model` and `processor` come from `load` or from `load_exported`. `options` are `batch_size` and overrides of
        the generation config.
        """

    def stream(self, model: ModelT, processor: ProcessorT, model_input: Any, **options: Any) -> Iterator[Any]:
        """Yield partial outputs for one input. Each replaces the previous one, and the last is that of `predict`.

        The last may be a `Prediction` instead, which also carries the confidence and the warnings.
        """
        yield self.predict(model, processor, [model_input], **options)[0][0]

    def score(self, model: ModelT, processor: ProcessorT, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[float]:
        """Return the log-probability of each output given its input."""
        raise UserError(f"A {self.name} model does not score pairs.")

    def ranker(self, model: ModelT, processor: ProcessorT, candidates: Sequence[Any]) -> Callable[[Any], list[float]]:
        """Return a function that scores every candidate as the output for one input. The pipeline caches it."""
        return lambda model_input: self.score(model, processor, [model_input] * len(candidates), candidates)

    def align(
        self, model: ModelT, processor: ProcessorT, model_input: Any, prediction: Prediction, /
    ) -> list[Alignment]:
        """Return an attention map for each segment of the input."""
        return []

    def plot(self, prediction: Prediction) -> list[Chart]:
        """Return the charts that the demo draws for a prediction."""
        return []

    def show(self, prediction: Prediction) -> str:
        """Return the text that the command line prints."""
        return prediction.line


class EvaluationHooks[ModelT, ProcessorT]:
    """Called by `evaluate`, and by `train` on the validation rows."""

    metrics: ClassVar[tuple[str, ...]]
    """Names of metric plugins. The first selects between checkpoints. If empty, `measure` gives the scores."""

    def check_references(self, model: ModelT | Backend, corpus: Corpus) -> None:
        """Report the references of a test set that the model cannot output."""
        return

    def prepare_split(self, split: Split, model: ModelT, processor: ProcessorT) -> Split:
        """Do the work that predicting a test set and computing its loss share."""
        return split

    def measure(self, model: ModelT, processor: ProcessorT, corpus: Corpus, **options: Any) -> dict[str, float]:
        """Return the scores of a task with no `metrics`. Its checkpoints are compared by validation loss.

        `options` are those of `predict`, and only the ones that the user gave.
        """
        return {}

    def breakdown(self, outputs: Sequence[Any], references: Sequence[Any]) -> dict[str, float]:
        """Return the detailed scores that `evaluate` reports after the metrics and the loss."""
        return {}


class ExportHooks[ModelT, ProcessorT]:
    """Called by `export` and `word_vectors`."""

    name: str

    def export(self, model: ModelT, processor: ProcessorT, export_directory: Path, int8: bool, /) -> None:
        """Write the ONNX graph into `export_directory`, which already has the config and the processor."""
        raise UserError(f"A {self.name} model has no export, and no --int8.")

    def load_exported(self, export_directory: Path, /) -> tuple[Backend, Any]:
        """Return the model and processor that `predict` takes for an export. It must not import torch."""
        raise UserError(f"A {self.name} model has no export.")

    def embeddings(self, model: ModelT, processor: ProcessorT) -> dict[str, tuple[Tensor, PreTrainedTokenizerBase]]:
        """Return the embedding table and the tokenizer of each text side, keyed `source` or `target`."""
        return {}


class ModelCardHooks[ModelT]:
    """Called by `push` and the demo."""

    hub_tag: ClassVar[str | None] = None
    """The Hub's `pipeline_tag` for this task, if it has one."""

    def describe(self, model: ModelT) -> str:
        """Return the architecture in a few words."""
        return type(model).__name__

    def describe_stored_data(self, model: ModelT) -> str | None:
        """Return a sentence that names the training data that can be read from the saved files, if any can."""
        return None

    def format_forward_example(self, model: ModelT) -> str | None:
        """Return Python statements that call `model` as `AutoModel` loads it; `None` for the standard example."""
        return None

    def get_card_metadata(self, model: ModelT) -> dict[str, Any]:
        """Return front matter for the model card, such as `language` or `base_model`."""
        return {}

    def requirements(self, model: ModelT) -> list[str]:
        """Return the packages that the model needs beside transformers and torch."""
        return []
