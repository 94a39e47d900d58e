"""The encoder-decoder as a `PreTrainedModel`."""

from typing import Any

from torch import Tensor
from transformers import Cache

from .configuration_recurrent import RecurrentSeq2SeqConfig
from .dual_encoder import DualEncoder
from .encoder import Encoder, EncoderOutput
from .loss import IGNORE_INDEX
from .modeling_encoder_decoder import EncoderDecoderBase


class RecurrentSeq2SeqModel(EncoderDecoderBase):
    """A recurrent encoder-decoder, by default an LSTM with attention."""

    config: RecurrentSeq2SeqConfig
    encoder: Encoder

    def __init__(self, config: RecurrentSeq2SeqConfig) -> None:
        encoder = Encoder(
            config, config.source_vocab_size or config.vocab_size, config.context != "none", config.ngram_buckets
        )
        super().__init__(
            config, encoder, copying=config.copying, tracking=config.tracking, transducer=config.transducer
        )
        if config.source_vocab_size is None:
            self._tied_weights_keys["encoder.embedding.weight"] = "decoder.embedding.weight"
        self.matcher = DualEncoder(config.hidden_size) if config.matching else None
        self.post_init()

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: EncoderOutput | None = None,
        cache: Cache | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> Any:
        """`options` are those of `decode`."""
        if encoder_outputs is None:
            encoder_outputs = self.encoder(input_ids, attention_mask, **options)
        output = self.decode(encoder_outputs, decoder_input_ids, decoder_attention_mask, cache, labels, **options)
        if self.matcher and self.training and labels is not None:
            targets = self.encoder(labels.where(labels != IGNORE_INDEX, self.config.pad_token_id))
            loss = output[0] + self.config.matching * self.matcher.loss(encoder_outputs, targets)
            if isinstance(output, tuple):
                return loss, *output[1:]
            output.loss = loss
        return output
