"""Builds the optimizer, with one parameter group for each kind of weight."""

from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from s2s_hub.tasks.recipe import Recipe
from s2s_hub.training.muon import MuonAdamW


def build_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """Embeddings get a higher learning rate, since each row receives a useful gradient in few batches.

    A nested `PreTrainedModel` is assumed to be pretrained, and gets a lower one.
    """
    assert recipe.learning_rate is not None and recipe.weight_decay is not None
    embedding_ids = {id(module.weight) for module in model.modules() if isinstance(module, nn.Embedding)}
    if isinstance(model, PreTrainedModel) and (head := model.get_output_embeddings()):
        embedding_ids.add(id(head.weight))
    submodels = [module for module in model.modules() if isinstance(module, PreTrainedModel) and module is not model]
    pretrained = {id(weight): weight for module in submodels for weight in module.parameters() if weight.requires_grad}
    weights = [weight for weight in model.parameters() if weight.requires_grad and id(weight) not in pretrained]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.ndim > 1 and id(weight) not in embedding_ids]},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
        {
            "params": [weight for weight in weights if id(weight) in embedding_ids],
            "lr": recipe.learning_rate * recipe.embedding_rate,
            # With `recipe.vectors`, weight decay would shrink the frozen and the rarely updated rows.
            "weight_decay": 0.0 if recipe.vectors else recipe.weight_decay / recipe.embedding_rate,
        },
        {"params": list(pretrained.values()), "lr": recipe.learning_rate * recipe.pretrained_rate, "weight_decay": 0.0},
    ]
    if recipe.optimizer == "rmsprop":  # Its weight decay is added to the gradient, and would dominate it.
        return torch.optim.RMSprop([group | {"weight_decay": 0} for group in groups], recipe.learning_rate, alpha=0.9)
    options: dict[str, Any] = {"betas": (0.85, 0.98), "weight_decay": recipe.weight_decay, "fused": True}
    if recipe.optimizer == "muon":  # Orthogonalizing an output layer would amplify the updates of rare classes.
        head_ids = {id(weight) for name, weight in model.named_parameters() if name.endswith("head.weight")}
        matrices = [weight for weight in groups[0]["params"] if weight.ndim == 2 and id(weight) not in head_ids]
        return MuonAdamW(groups, matrices, recipe.learning_rate, **options)
    return torch.optim.AdamW(groups, recipe.learning_rate, **options)
