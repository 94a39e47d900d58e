"""The model classes. Importing this package registers them with the Auto classes.

These modules are copied beside every saved model, for users who have only transformers. The package therefore
stays flat, imports nothing else from `s2s_hub`, and uses only `from .sibling import name`.

Shapes: B batch, S source, T target, H hidden, V vocabulary, K beams, A attention heads.
"""

from . import auto as auto  # First: it imports transformers, whose post-import hook imports this package.
from .configuration_classifier import RecurrentClassifierConfig
from .configuration_forecaster import ForecasterConfig
from .configuration_recurrent import CaptionerConfig, Cell, RecurrentLMConfig, RecurrentSeq2SeqConfig
from .encoder import EncoderOutput
from .hub_mixin import PrivateByDefault
from .image_utils import read_image
from .linear_classifier import LinearClassifier, NgramCounts
from .loss import IGNORE_INDEX
from .modeling_captioner import CaptionerModel
from .modeling_classifier import EnsembleOutput, RecurrentForSequenceClassification
from .modeling_forecaster import RecurrentForecaster
from .modeling_lm import RecurrentLMForCausalLM
from .modeling_seq2seq import RecurrentSeq2SeqModel
from .processing_captioner import CaptionProcessor
from .tokenization_pair import PairTokenizer

__all__ = [
    "IGNORE_INDEX",
    "CaptionProcessor",
    "CaptionerConfig",
    "CaptionerModel",
    "Cell",
    "EncoderOutput",
    "EnsembleOutput",
    "ForecasterConfig",
    "LinearClassifier",
    "NgramCounts",
    "PairTokenizer",
    "PrivateByDefault",
    "RecurrentClassifierConfig",
    "RecurrentForSequenceClassification",
    "RecurrentForecaster",
    "RecurrentLMConfig",
    "RecurrentLMForCausalLM",
    "RecurrentSeq2SeqConfig",
    "RecurrentSeq2SeqModel",
    "read_image",
]
