from .data.columns import ColumnNames
from .errors import UserError
from .evaluation.api import evaluate
from .evaluation.attention_plot import plot_attention
from .evaluation.metrics import Metric
from .exporters.api import export
from .inference.api import pipeline
from .inference.pipelines import Pipeline
from .publishing.api import push
from .serving.server import serve
from .tasks.base import Task
from .tasks.recipe import Recipe
from .tasks.types import Alignment, Budget, Chart, Corpus, DataSource, FinalPhase, Kind, Line, Prediction, Split
from .text.recipe import TextRecipe
from .text.task import TextTask
from .training.api import train
from .training.callbacks import TrainerCallback
from .training.trainer_state import TrainerState
from .vectors.word_vectors import WordVectors, word_vectors

__all__ = [
    "Alignment",
    "Budget",
    "Chart",
    "ColumnNames",
    "Corpus",
    "DataSource",
    "FinalPhase",
    "Kind",
    "Line",
    "Metric",
    "Pipeline",
    "Prediction",
    "Recipe",
    "Split",
    "Task",
    "TextRecipe",
    "TextTask",
    "TrainerCallback",
    "TrainerState",
    "UserError",
    "WordVectors",
    "evaluate",
    "export",
    "pipeline",
    "plot_attention",
    "push",
    "serve",
    "train",
    "word_vectors",
]
