"""The base class of the encoder-decoders: the decoder, its loss and `generate()`."""

import math
import time
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Cache, GenerationMixin, LogitsProcessorList
from transformers.modeling_outputs import Seq2SeqLMOutput

from .configuration_recurrent import DecoderConfig
from .decoder import Decoder, DecoderOutput, RecurrentCache
from .encoder import EncoderOutput
from .generation_options import resolve_generation_options
from .generation_search import BeamSearch, GreedySearch, SearchConfig
from .layers import get_padding_mask
from .logits_process import NoRepeatPhraseLogitsProcessor
from .loss import IGNORE_INDEX, projected_cross_entropy
from .modeling_base import RecurrentModel

_ENCODER_INPUTS = ("input_ids", "attention_mask", "pixel_values", "features")
_FAST_SEARCH_DEFAULTS: dict[str, Any] = {
    "num_beams": 1,
    "num_return_sequences": 1,
    "length_penalty": 1.0,
    "max_time": math.inf,
    **dict.fromkeys((*_ENCODER_INPUTS, "encoder_outputs")),
    **dict.fromkeys(("max_length", "max_new_tokens", "no_repeat_phrase_size", "repeatable_token_ids")),
    **dict.fromkeys(("decoder_start_token_id", "bos_token_id", "pad_token_id", "eos_token_id")),
}


class EncoderDecoderBase(RecurrentModel, GenerationMixin):
    """The recurrent decoder with an encoder that returns an `EncoderOutput`."""

    config: DecoderConfig

    def __init__(self, config: DecoderConfig, encoder: nn.Module, **decoder_options: bool) -> None:
        super().__init__(config)
        self.encoder = encoder
        self.decoder = Decoder(config, **decoder_options)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self._tied_weights_keys = {"lm_head.weight": "decoder.embedding.weight"}

    def decode(
        self,
        source: EncoderOutput,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        cache: Cache | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = False,
        output_hidden_states: bool | None = False,
        loss_only: bool = False,
        return_dict: bool | None = None,
        **unused: Any,
    ) -> Any:
        """Return a `Seq2SeqLMOutput`. With `loss_only` it has only the loss, which is faster to compute."""
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("Pass `labels` or `decoder_input_ids`, or call `generate()`.")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        decoded = self.decoder(
            decoder_input_ids,
            source,
            cache if isinstance(cache, RecurrentCache) else None,  # `generate()` first passes an empty `DynamicCache`.
            get_padding_mask(decoder_attention_mask, decoder_input_ids.shape[1]),
        )

        smoothing = self.config.label_smoothing if self.training and decoded.copy is None else 0.0
        if loss_only and labels is not None:
            return Seq2SeqLMOutput(
                loss=self._compute_token_losses(decoded, labels, smoothing).sum() / (labels != IGNORE_INDEX).sum()
            )
        logits, loss = self.lm_head(decoded.hidden_states[-1]), None
        if decoded.copy:
            logits = decoded.copy.mix(logits)
        if labels is not None:
            loss = functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), label_smoothing=smoothing)
        output = Seq2SeqLMOutput(
            loss=loss,
            logits=logits,
            cache=decoded.cache if (self.config.use_cache if use_cache is None else use_cache) else None,
            decoder_hidden_states=decoded.hidden_states if output_hidden_states else None,
            decoder_attentions=() if output_attentions else None,
            cross_attentions=decoded.attentions if output_attentions else None,
            encoder_last_hidden_state=source.last_hidden_state,
            encoder_hidden_states=source.hidden_states,
        )
        return output.to_tuple() if return_dict is False else output

    def compute_log_probs(self, source: EncoderOutput, labels: Tensor) -> Tensor:
        """Return the log-probability of each row of `labels`, [B]."""
        decoded = self.decoder(self.prepare_decoder_input_ids_from_labels(labels), source)
        return -self._compute_token_losses(decoded, labels, 0.0).sum(1)

    def _compute_token_losses(self, decoded: DecoderOutput, labels: Tensor, smoothing: float) -> Tensor:
        sample_count = self.config.sampled_tokens if self.training else 0
        losses = projected_cross_entropy(decoded.hidden_states[-1], self.lm_head, labels, smoothing, sample_count)
        return decoded.copy.mix_losses(losses, labels).where(labels != IGNORE_INDEX, 0) if decoded.copy else losses

    def generate(self, inputs: Tensor | None = None, generation_config: Any = None, *args: Any, **kwargs: Any) -> Any:
        """The stock `generate()`, except that arguments override the saved defaults that conflict with them.

        Plain greedy and beam search use a fast path with identical results. There are two more options:
        `no_repeat_phrase_size` is like `no_repeat_ngram_size`, but exempts digits, and `with_scores` returns the
        sequences and the score of each: its log-probability, divided by its length to the power `length_penalty`.
        """
        with_scores = kwargs.pop("with_scores", False)
        saved_size = getattr(self.generation_config, "no_repeat_phrase_size", None)
        logits_processor = self.create_logits_processor(
            kwargs.pop("no_repeat_phrase_size", getattr(generation_config, "no_repeat_phrase_size", saved_size))
        )
        options = resolve_generation_options(self.generation_config, generation_config, kwargs, _FAST_SEARCH_DEFAULTS)
        if options and not args:
            if inputs is not None:
                setattr(options, self.main_input_name, inputs)
            if options.max_new_tokens is not None:
                options.max_length = options.max_new_tokens + 1
            if self._can_use_fast_search(options):
                sequences, scores = self._run_fast_search(options, logits_processor)
                return (sequences, scores) if with_scores else sequences
        if logits_processor:
            user_processors = args[0] if args else kwargs.pop("logits_processor", None)
            args = (LogitsProcessorList([logits_processor, *(user_processors or ())]), *args[1:])
        if not with_scores:
            return super().generate(inputs, generation_config, *args, **kwargs)
        return self._generate_with_scores(inputs, generation_config, *args, **kwargs)

    @torch.no_grad()
    def _generate_with_scores(
        self, inputs: Tensor | None, generation_config: Any, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        """Keeping the scores that ranked the beams needs every step's logits, so only an n-best list does it."""
        encoder_inputs = {name: kwargs[name] for name in _ENCODER_INPUTS if name in kwargs}
        encoder_inputs |= {} if inputs is None else {self.main_input_name: inputs}
        source = kwargs.get("encoder_outputs") or self.encoder(**encoder_inputs)
        source = EncoderOutput(**source)  # The stock search expands its `encoder_outputs` in place.
        kwargs |= {"return_dict_in_generate": True, "output_scores": (kwargs.get("num_return_sequences") or 1) > 1}
        output = super().generate(inputs, generation_config, *args, **kwargs)
        sequences = output.sequences
        if "sequences_scores" in output:
            return sequences, output.sequences_scores
        is_end = (sequences[:, 1:] == self.config.eos_token_id).long()
        labels = sequences[:, 1:].where(is_end.cumsum(1) == is_end, IGNORE_INDEX)
        rows = torch.arange(len(labels), device=labels.device) * len(source.mask) // len(labels)
        configs = (generation_config, self.generation_config)
        penalties = (kwargs.get("length_penalty"), *(config and config.length_penalty for config in configs), 1.0)
        length_penalty = float(next(penalty for penalty in penalties if penalty is not None))
        log_probs = self.compute_log_probs(source.select_rows(rows), labels)
        return sequences, log_probs / (labels != IGNORE_INDEX).sum(1) ** length_penalty

    def create_logits_processor(self, phrase_size: int | None) -> NoRepeatPhraseLogitsProcessor | None:
        repeatable = getattr(self.generation_config, "repeatable_token_ids", [])
        return NoRepeatPhraseLogitsProcessor(phrase_size, repeatable, self.config.vocab_size) if phrase_size else None

    @property
    def supports_fast_search(self) -> bool:
        """Whether a decoding step is only `decoder` and `lm_head`: no subclass or hook changes `forward`."""
        is_inherited = all(
            getattr(type(self), name).__module__.startswith(__package__) for name in ("forward", "decode")
        )
        return is_inherited and not (self._forward_hooks or self._forward_pre_hooks)

    def _can_use_fast_search(self, options: SimpleNamespace) -> bool:
        token_ids = (options.decoder_start_token_id, options.pad_token_id, options.eos_token_id)
        return bool(
            self.supports_fast_search
            and any(getattr(options, name) is not None for name in (self.main_input_name, "encoder_outputs"))
            and all(isinstance(value, int) for value in (*token_ids, options.num_beams, options.max_length))
            and 1 <= options.num_return_sequences <= options.num_beams < self.config.vocab_size
            and options.max_length > 1
        )

    def _run_fast_search(
        self, options: SimpleNamespace, logits_processor: NoRepeatPhraseLogitsProcessor | None
    ) -> tuple[Tensor, Tensor]:
        deadline, num_beams = time.monotonic() + options.max_time, options.num_beams
        search = (BeamSearch if num_beams > 1 else GreedySearch)(self.decoder, self.lm_head, options, logits_processor)
        encoder_inputs = {name: value for name in _ENCODER_INPUTS if (value := getattr(options, name)) is not None}
        with torch.inference_mode():
            source = options.encoder_outputs or self.encoder(**encoder_inputs)
            hypotheses = search(source, SearchConfig(num_beams, options.max_length, options.length_penalty), deadline)
        tokens, scores = (tensor[:, : options.num_return_sequences].flatten(0, 1) for tensor in hypotheses)
        output_length = ((tokens[:, 1:] == options.eos_token_id).cumsum(1) == 0).sum(1).max() + 2
        return tokens[:, :output_length].clone(), scores.clone()

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        shifted = functional.pad(labels[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        return shifted.masked_fill(shifted == IGNORE_INDEX, self.config.pad_token_id)

    def get_input_embeddings(self) -> nn.Module:
        return self.decoder.embedding

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.decoder.embedding = value
