"""The language model: the recurrent decoder alone."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Cache, GenerationMixin, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper
from transformers.modeling_outputs import CausalLMOutputWithPast

from .configuration_recurrent import RecurrentLMConfig
from .decoder import Decoder, DecoderOutput, LayerCache, RecurrentCache
from .generation_options import resolve_generation_options
from .layers import get_padding_mask
from .loss import IGNORE_INDEX, projected_cross_entropy
from .match_model import MatchModel
from .modeling_base import RecurrentModel

_PROMPT_CHUNK_TOKENS = 2048
_FAST_PATH_DEFAULTS: dict[str, Any] = {
    "num_beams": 1,
    "num_return_sequences": 1,
    "do_sample": False,
    "temperature": 1.0,
    "top_k": 50,
    "top_p": 1.0,
    **dict.fromkeys(("input_ids", "attention_mask", "max_length", "max_new_tokens", "streamer")),
    **dict.fromkeys(("decoder_start_token_id", "bos_token_id", "pad_token_id")),
}


class RecurrentLMForCausalLM(RecurrentModel, GenerationMixin):
    """A recurrent language model. Its cache is the state and a window of recent tokens, so it has no length limit."""

    config: RecurrentLMConfig
    carried: Tensor | None
    carried_window: Tensor | None
    _tied_weights_keys = {"lm_head.weight": "decoder.embedding.weight"}  # noqa: RUF012

    def __init__(self, config: RecurrentLMConfig) -> None:
        super().__init__(config)
        self.decoder = Decoder(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.recall = MatchModel(config.hidden_size, config.recall, config.pad_token_id) if config.recall else None
        # The state and the token window between training steps. Checkpoints store them under these names.
        self.register_buffer("carried", None, persistent=False)  # [layers, 2 for an LSTM or else 1, B, H]
        self.register_buffer("carried_window", None, persistent=False)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        cache: Cache | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        output_hidden_states: bool | None = False,
        logits_to_keep: int = 0,
        next_ids: Tensor | None = None,
        return_dict: bool | None = None,
        **unused: Any,
    ) -> Any:
        """`labels` are shifted here, as in any causal model.

        With `next_ids`, the tokens that follow `input_ids`, the output has only the loss and the cache. In training,
        each row then starts from its final state in the previous call (truncated backpropagation through time).
        """
        if next_ids is not None:
            decoded = self._decode_with_carried_state(input_ids) if self.training else self._decode(input_ids, cache)
            losses = projected_cross_entropy(decoded.hidden_states[-1], self.lm_head, next_ids, 0.0)
            return CausalLMOutputWithPast(loss=losses.sum() / (next_ids != IGNORE_INDEX).sum(), cache=decoded.cache)
        decoded = self._decode(input_ids, cache, get_padding_mask(attention_mask, input_ids.shape[1]))
        logits, loss = self.lm_head(decoded.hidden_states[-1][:, -logits_to_keep:]), None
        if labels is not None:
            loss = functional.cross_entropy(logits[:, :-1].flatten(0, 1).float(), labels[:, 1:].flatten())
        output = CausalLMOutputWithPast(
            loss=loss,
            logits=logits,
            cache=decoded.cache if (self.config.use_cache if use_cache is None else use_cache) else None,
            hidden_states=decoded.hidden_states if output_hidden_states else None,
        )
        return output.to_tuple() if return_dict is False else output

    def generate(self, inputs: Tensor | None = None, generation_config: Any = None, *args: Any, **kwargs: Any) -> Any:
        """The stock `generate()`, with a fast path for greedy search and plain sampling that gives the same result."""
        options = self._resolve_fast_path_options(inputs, generation_config, kwargs)
        if args or options is None:
            return super().generate(inputs, generation_config, *args, **kwargs)
        sequences = functional.pad(options.input_ids, (0, options.max_new_tokens))
        if options.streamer:
            options.streamer.put(options.input_ids.cpu())
        for position, (tokens, _) in enumerate(self._sample_tokens(options), options.input_ids.shape[1]):
            sequences[:, position] = tokens
            if options.streamer:
                options.streamer.put(tokens.cpu())
        if options.streamer:
            options.streamer.end()
        return sequences

    def stream_tokens(
        self, input_ids: Tensor, generator: torch.Generator | None = None, **kwargs: Any
    ) -> Iterator[tuple[Tensor, Tensor]] | None:
        """Return an iterator over the steps of `generate()`, or `None` if it has no fast path for these options.

        Each step gives the new tokens, [B], and the unprocessed logits, [B, V], in constant time and memory.
        """
        options = self._resolve_fast_path_options(input_ids, None, kwargs)
        return None if options is None or options.streamer else self._sample_tokens(options, generator)

    def get_input_embeddings(self) -> nn.Module:
        return self.decoder.embedding

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.decoder.embedding = value

    def _resolve_fast_path_options(
        self, inputs: Tensor | None, generation_config: Any, kwargs: dict[str, Any]
    ) -> SimpleNamespace | None:
        options = resolve_generation_options(self.generation_config, generation_config, kwargs, _FAST_PATH_DEFAULTS)
        if options is None or not options.num_beams == options.num_return_sequences == 1:
            return None
        options.input_ids = options.input_ids if inputs is None else inputs
        if options.input_ids is None or not (options.max_new_tokens or options.max_length):
            return None
        prompt_length = options.input_ids.shape[1]
        options.max_new_tokens = options.max_new_tokens or options.max_length - prompt_length
        if options.max_new_tokens < 1:
            raise ValueError(f"The prompt has {prompt_length} tokens, and max_length={options.max_length}.")
        if options.attention_mask is None:
            options.attention_mask = options.input_ids != self.config.pad_token_id
        return options

    @torch.inference_mode()
    def _sample_tokens(
        self, options: SimpleNamespace, generator: torch.Generator | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        warpers: list[Any] = []
        if options.do_sample:
            warpers += [TemperatureLogitsWarper(float(options.temperature))] if options.temperature != 1 else []
            warpers += [TopKLogitsWarper(options.top_k)] if options.top_k else []
            warpers += [TopPLogitsWarper(options.top_p)] if options.top_p != 1 else []
        cache = None
        chunks = (tensor.split(_PROMPT_CHUNK_TOKENS, 1) for tensor in (options.input_ids, options.attention_mask))
        for input_ids, mask in zip(*chunks, strict=True):
            cache = (decoded := self._decode(input_ids, cache, get_padding_mask(mask, mask.shape[1]))).cache
        for _ in range(options.max_new_tokens):
            scores = logits = self.lm_head(decoded.hidden_states[-1][:, -1]).float()
            for warper in warpers:
                scores = warper(None, scores)
            if options.do_sample:  # The Gumbel-max trick: the same sample as `multinomial`, in half the time.
                scores = scores - torch.empty_like(scores).exponential_(generator=generator).log_()
            tokens = scores.argmax(-1, True)
            decoded = self._decode(tokens, decoded.cache)
            yield tokens[:, 0], logits

    def _decode(self, input_ids: Tensor, cache: Cache | None, mask: Tensor | None = None) -> DecoderOutput:
        if not isinstance(cache, RecurrentCache):  # `generate()` passes an empty cache of its own type first.
            cache = RecurrentCache([LayerCache(None, None)] * len(self.decoder.layers), 0)
        if (match_model := self.recall) is None:
            return self.decoder(input_ids, None, cache, mask)
        masked_ids = input_ids if mask is None else input_ids.where(mask, match_model.pad_token_id)
        matches = match_model.find_matches(masked_ids, cache.token_window)
        embeddings = functional.embedding(matches.tokens, self.lm_head.weight)
        decoded = self.decoder(input_ids, None, cache, mask, match_model.embed_matches(embeddings, matches.misses))
        decoded.cache.token_window = matches.window
        states = (*decoded.hidden_states[:-1], match_model.boost_matches(decoded.hidden_states[-1], embeddings))
        return DecoderOutput(states, (), decoded.cache, None)

    def _decode_with_carried_state(self, input_ids: Tensor) -> DecoderOutput:
        cache = None
        if self.carried is not None and self.carried.shape[2] == len(input_ids):
            # Reset a random few streams: a prompt starts from the zero state, so training must include it.
            keep, window = torch.rand_like(self.carried[0, 0, :, :1]) >= self.config.reset, self.carried_window
            window = None if window is None else window.where(keep, self.config.pad_token_id)
            entries = [LayerCache(tuple(state), None) for state in self.carried * keep]
            cache = RecurrentCache(entries, 0, token_window=window)
        decoded = self._decode(input_ids, cache)
        self.carried_window = decoded.cache.token_window
        self.carried = torch.stack([torch.stack(entry.state or ()) for entry in decoded.cache.entries]).detach().float()
        return decoded
