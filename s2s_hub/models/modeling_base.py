"""The base class of all models: strict loading and weight initialization."""

from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers import initialization as init

from .coverage_attention import CoverageGate
from .hub_mixin import PrivateByDefault
from .layers import NgramEmbedding, RecurrentLayer
from .transducer import TransducerHead


class RecurrentModel(PrivateByDefault, PreTrainedModel):
    accepts_loss_kwargs = False  # Otherwise Trainer infers from `**unused` that `forward` scales the loss.

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Any:
        """Also raise `OSError` on missing weights, which transformers would initialize randomly."""
        model, info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        if info["missing_keys"]:
            raise OSError(f"{name} lacks the weights {', '.join(sorted(info['missing_keys'])[:3])}.")
        if unexpected_keys := sorted(key for key in info["unexpected_keys"] if "layers." in key):
            raise OSError(
                f"{name}: model.safetensors has the unexpected key {unexpected_keys[0]}. "
                "Check encoder_layers and decoder_layers in config.json."
            )
        return (model, info) if output_loading_info else model

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, NgramEmbedding):
            init.zeros_(module.weight)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=module.embedding_dim**-0.5)
        elif isinstance(module, CoverageGate):
            init.uniform_(module.weight, -0.01, 0.01)
            init.copy_(module.bias, torch.tensor(module.initial_biases).repeat(module.out_features // 3))
        elif isinstance(module, nn.Linear):
            init.uniform_(module.weight, -(module.in_features**-0.5), module.in_features**-0.5)
            if isinstance(module, TransducerHead):
                init.copy_(module.bias, torch.tensor(module.initial_biases))
            elif module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, RecurrentLayer):
            size = module.hidden_size
            for weight in (module.weight_ih_l0, module.weight_hh_l0):
                init.uniform_(weight, -(size**-0.5), size**-0.5)
            init.zeros_(module.bias_hh_l0)
            init.copy_(module.bias_ih_l0, torch.tensor(module.gate_biases).repeat_interleave(size))
        else:
            super()._init_weights(module)
