"""Registers the models, configs and processors with the Auto classes of transformers."""

from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoProcessor,
    AutoTokenizer,
)

from .configuration_recurrent import CaptionerConfig, RecurrentSeq2SeqConfig
from .modeling_captioner import CaptionerModel
from .modeling_classifier import RecurrentForSequenceClassification
from .modeling_forecaster import RecurrentForecaster
from .modeling_lm import RecurrentLMForCausalLM
from .modeling_seq2seq import RecurrentSeq2SeqModel
from .processing_captioner import CaptionProcessor
from .tokenization_pair import PairTokenizer

for auto_class, model_class in (
    (AutoModelForSeq2SeqLM, RecurrentSeq2SeqModel),
    (AutoModelForImageTextToText, CaptionerModel),
    (AutoModelForCausalLM, RecurrentLMForCausalLM),
    (AutoModelForSequenceClassification, RecurrentForSequenceClassification),
    (AutoModel, RecurrentForecaster),
):
    AutoConfig.register(model_class.config_class.model_type, model_class.config_class)
    auto_class.register(model_class.config_class, model_class)
    model_class.config_class.register_for_auto_class()  # These two calls make `save_pretrained` write `auto_map`.
    model_class.register_for_auto_class(auto_class.__name__)

AutoTokenizer.register(RecurrentSeq2SeqConfig, PairTokenizer)
AutoProcessor.register(CaptionerConfig, CaptionProcessor)
PairTokenizer.register_for_auto_class()  # Otherwise AutoTokenizer would encode sources with the target vocabulary.
CaptionProcessor.register_for_auto_class()
