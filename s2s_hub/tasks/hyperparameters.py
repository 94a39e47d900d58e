"""Selects a model's hidden size, batch size and regularization from the corpus and the budget.

The constants come from validation runs on translation and pronunciation. Nothing depends on measured time, so runs
are reproducible.
"""

import math

from s2s_hub.tasks.types import Budget

_MIN_HIDDEN_SIZE, _BASE_HIDDEN_SIZE, _MAX_HIDDEN_SIZE = 128, 256, 768
_BASE_BATCH_TOKENS = 1000
_UNBOUNDED_EPOCHS = 20  # Approximately when early stopping ends a run without a budget.
_UNBOUNDED_MINUTES = 30  # The budget for which such a run is sized.
_STARTUP_SECONDS = 12


def estimate_flops_per_token(
    hidden_size: int, vocab_size: int, encoder_layers: int = 2, decoder_layers: int = 2, target_share: float = 1
) -> float:
    """Return six FLOPs for each weight, plus a constant for the framework's overhead."""
    decoder_weights = 12 * decoder_layers * hidden_size**2 + vocab_size * hidden_size
    return 6 * (6 * encoder_layers * hidden_size**2 + _compute_target_ratio(target_share) * decoder_weights) + 2e6


def estimate_token_budget(budget: Budget, vocab_size: int) -> float:
    """Return the number of tokens that a model of the base size trains on within `budget`."""
    token_flops = estimate_flops_per_token(_BASE_HIDDEN_SIZE, vocab_size)
    token_count = _compute_total_flops(budget.minutes, budget.flops) / token_flops
    return min(token_count, (budget.steps or math.inf) * _BASE_BATCH_TOKENS)


def select_hidden_size(token_count: int, budget: Budget, multiple: int) -> int:
    """Return a size from about 128 to 768, rounded to `multiple`, limited by `token_count` and by `budget`."""
    flops = _compute_total_flops(budget.minutes if budget.steps or budget.minutes else _UNBOUNDED_MINUTES, budget.flops)
    if budget.steps:
        flops = min(flops, budget.steps * _BASE_BATCH_TOKENS * estimate_flops_per_token(_BASE_HIDDEN_SIZE, 6000))
    # A smaller size saves less time than FLOPs, so the base size serves a wide range of budgets.
    budget_scale = max(min(1, flops / 2e13), flops / 2e14) ** 0.25
    size = _BASE_HIDDEN_SIZE * min(budget_scale, (token_count / 400e3) ** 0.2)
    return multiple * max(1, round(min(max(size, _MIN_HIDDEN_SIZE), _MAX_HIDDEN_SIZE) / multiple))


def select_batch_and_steps(
    token_count: int, token_flops: float, budget: Budget, batch_tokens: int | None, target_share: float
) -> tuple[int, float]:
    """Return `batch_tokens`, which is selected if it is `None`, and the expected number of steps."""
    trained_tokens: float = _UNBOUNDED_EPOCHS * token_count
    if budget.minutes or budget.steps:
        trained_tokens = _compute_total_flops(budget.minutes, budget.flops) / token_flops
    if batch_tokens is None:
        # Larger for long sources, which leave few target tokens in a batch.
        size = _BASE_BATCH_TOKENS * _compute_target_ratio(target_share) ** -0.75
        if not budget.steps:  # Smaller if there would be fewer than 1,500 steps, and larger in a long run.
            size = max(min(size, trained_tokens / 1500), _BASE_BATCH_TOKENS * (trained_tokens / 2e7) ** 0.5)
        batch_tokens = 50 * round(max(min(size, token_count / 20, 8000), 200) / 50)
    return batch_tokens, min(trained_tokens / batch_tokens, budget.steps or math.inf)


def select_learning_rate(hidden_size: int) -> float:
    return round(0.003 * min(1, _BASE_HIDDEN_SIZE / hidden_size), 5)


def select_dropout(epochs: float) -> float:
    return round(min(max(0.1 * math.log2(epochs / 4.4), 0), 0.3), 2)


def select_weight_decay(learning_rate: float, steps: float) -> float:
    """Keep AdamW's time constant, 1 / (learning_rate × decay) steps, at a seventh of the run or more."""
    return round(min(0.3, 7 / (learning_rate * steps)), 3)


def _compute_target_ratio(target_share: float) -> float:
    """Return 1 if sources and targets have similar lengths, and less if the targets are much shorter."""
    return min(1, target_share / 0.7)


def _compute_total_flops(minutes: float | None, flops_per_second: float) -> float:
    return math.inf if minutes is None else flops_per_second * max(60 * minutes - _STARTUP_SECONDS, 3)
