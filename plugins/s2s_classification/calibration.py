"""Fits the weights of the ensemble's members and the parameters of the confidence on validation rows."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from s2s_classification.linear_fitting import LabelledTexts
from s2s_hub.models import EnsembleOutput, RecurrentForSequenceClassification
from s2s_hub.toolkit import create_length_batches, pad_to_tensor

_BATCH_TOKENS = 2000
_LOG_WEIGHT_STD = 0.7
_LOG_CONFIDENCE_SLOPE_STD, _CONFIDENCE_INTERCEPT_STD = 0.25, 0.25
_SLOPE_PENALTY, _MAX_SLOPE = 2.0, 0.5  # A cosine grows at most with the square root of the length.
_PRIOR_ROWS = 5  # The default `typicality_std` counts as this many validation rows.
_MIN_TYPICALITY_STD = 0.25  # Templated texts barely vary, and one new word must not make a text atypical.


def get_default_weights(label_count: int, has_vectors: bool) -> list[float]:
    """Return `ensemble_weights` for the network, the SVM, naive Bayes and the centroids of the static embeddings."""
    scale = math.log(label_count)
    return [0.2 + 0.06 * scale, 0.65 * scale, 0.2, *[1.5 * scale] * has_vectors]


def calibrate_ensemble(model: RecurrentForSequenceClassification, texts: LabelledTexts) -> None:
    """Fit `ensemble_weights` by cross-entropy, and then the confidence of the label that they select."""
    config = model.config
    batches = list(_run_ensemble(model, texts))
    member_logits = torch.cat([torch.stack(output.member_logits, -1).cpu() for output, _ in batches]).double()
    label_ids = torch.tensor([texts.label_ids[index] for _, indices in batches for index in indices])
    prior_weights = torch.tensor(config.ensemble_weights, dtype=torch.double)

    def scale_weights(offsets: Tensor) -> Tensor:
        return prior_weights * (offsets[0] + offsets[1:]).exp()  # The first offset is the shared temperature.

    offsets = _fit_parameters(
        lambda offsets: functional.cross_entropy(member_logits @ scale_weights(offsets), label_ids, reduction="sum"),
        [_LOG_WEIGHT_STD] * (1 + len(prior_weights)),
    )
    config.ensemble_weights = [round(weight, 5) for weight in scale_weights(offsets).tolist()]
    logits = member_logits @ scale_weights(offsets)
    log_odds, is_correct = model.compute_best_log_odds(logits), (logits.argmax(1) == label_ids).double()
    log_slope, intercept = _fit_parameters(
        lambda values: functional.binary_cross_entropy_with_logits(
            values[0].exp() * log_odds + values[1], is_correct, reduction="sum"
        ),
        [_LOG_CONFIDENCE_SLOPE_STD, _CONFIDENCE_INTERCEPT_STD],
    ).tolist()
    config.confidence_slope, config.confidence_intercept = round(math.exp(log_slope), 5), round(intercept, 5)
    if model.linear:  # Typicality depends on the predicted label, and so on the new weights.
        _fit_typicality(model, texts)


def _fit_parameters(compute_loss: Callable[[Tensor], Tensor], prior_stds: list[float]) -> Tensor:
    """Return the maximum a posteriori estimate under normal priors with mean 0, which dominate with few rows."""
    parameters = torch.zeros(len(prior_stds), dtype=torch.double, requires_grad=True)

    def compute_gradient() -> Tensor:
        parameters.grad = None
        loss = compute_loss(parameters) + (parameters / torch.tensor(prior_stds)).square().sum() / 2
        loss.backward()
        return loss.detach()

    torch.optim.LBFGS([parameters], max_iter=30, line_search_fn="strong_wolfe").step(compute_gradient)
    return parameters.detach()


def _fit_typicality(model: RecurrentForSequenceClassification, texts: LabelledTexts) -> None:
    """Regress on length: where a label's texts share few words, a short one is far from the centroid but typical."""
    config, typicality = model.config, torch.zeros(len(texts.token_ids))
    for output, indices in _run_ensemble(model, texts):
        assert output.typicality is not None
        typicality[indices] = output.typicality.cpu()
    log_lengths = torch.tensor(list(map(len, texts.token_ids))).log()
    centered = log_lengths - log_lengths.mean()
    slope = (centered @ typicality / (centered @ centered + _SLOPE_PENALTY)).clamp(0, _MAX_SLOPE)
    residuals = typicality - slope * log_lengths
    squares = len(residuals) * residuals.var(correction=0).item() + _PRIOR_ROWS * config.typicality_std**2
    config.typicality_slope, config.typicality_intercept = round(slope.item(), 5), round(residuals.mean().item(), 5)
    config.typicality_std = round(max(math.sqrt(squares / (len(residuals) + _PRIOR_ROWS)), _MIN_TYPICALITY_STD), 5)


@torch.no_grad()
def _run_ensemble(
    model: RecurrentForSequenceClassification, texts: LabelledTexts
) -> Iterator[tuple[EnsembleOutput, list[int]]]:
    pad_token_id = model.config.pad_token_id
    for indices in create_length_batches(list(map(len, texts.token_ids)), _BATCH_TOKENS):
        input_ids = pad_to_tensor([texts.token_ids[index] for index in indices], pad_token_id).to(model.device)
        yield model.run_ensemble(input_ids, input_ids != pad_token_id), indices.tolist()
