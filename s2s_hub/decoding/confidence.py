"""The confidence of a generated output. Its parameters are saved in `config.task_options["confidence"]`."""

import math
import unicodedata
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import regex

CONFIDENCE_KEY = "confidence"
UNSEEN_CHARACTER_FACTOR = 0.25
_MIN_PROBABILITY, _MAX_PROBABILITY = 1e-20, 0.9999
_NUMBER_SHAPE_PENALTY = 3.0
_LENGTH_PENALTY = 4.0
_TOLERATED_DEVIANCE = 3.0
_NUMBER = regex.compile(r"[0-9]+(?:[.,:/\-][0-9]+)*")
_SHAPE_DIGIT = regex.compile(r"(?!^0[0-9])[0-9]")


def get_confidence_parameters(task_options: Mapping[str, Any] | None) -> dict[str, Any]:
    return dict((task_options or {}).get(CONFIDENCE_KEY, {}))


def compute_logit(probability: float) -> float:
    probability = min(max(probability, _MIN_PROBABILITY), _MAX_PROBABILITY)
    return math.log(probability / (1 - probability))


def compute_output_confidence(
    log_prob: float, token_count: int, label_smoothing: float, parameters: Mapping[str, Any], is_exact: bool
) -> float:
    """With `is_exact`, return the probability that the output is right; otherwise the mean token probability."""
    # Label smoothing limits each token's probability to about 1 - label_smoothing.
    log_prob = min(0.0, log_prob - token_count * math.log(1 - label_smoothing))
    if not is_exact:
        return math.exp(log_prob / token_count)
    logit = parameters.get("slope", 1) * compute_logit(math.exp(log_prob)) + parameters.get("intercept", 0)
    return 1 / (1 + math.exp(-logit))


def compute_familiarity(text: str, parameters: Mapping[str, Any]) -> float:
    """Return a factor on the confidence: 1 for a `text` like the training sources, and towards 0 for any other."""
    penalty = 0.0
    if "max_length" in parameters:
        penalty += _LENGTH_PENALTY * max(0, len(text.strip()) / parameters["max_length"] - 1)
    if shapes := parameters.get("number_shapes"):
        penalty += _NUMBER_SHAPE_PENALTY * (not set(extract_number_shapes(text)) <= set(shapes.split(" ")))
    if "novel_rate" in parameters:
        novel_count, total = count_novel_bigrams(text, parameters["successors"])
        penalty += max(0, _compute_deviance(novel_count, total, parameters["novel_rate"]) - _TOLERATED_DEVIANCE)
    return math.exp(-penalty)


def extract_number_shapes(text: str) -> list[str]:
    """Return each number with 9 for every digit but a leading zero, as in 9,999.99 or 09:99."""
    return [_SHAPE_DIGIT.sub("9", number) for number in _NUMBER.findall(text)]


def extract_bigrams(text: str) -> list[tuple[str, str]]:
    return list(pairwise(" ".join(["", *unicodedata.normalize("NFC", text).lower().split(), ""])))


def count_novel_bigrams(text: str, successors: Mapping[str, str]) -> tuple[int, int]:
    """Return how many character bigrams of `text` are not in `successors`, and how many it has."""
    bigrams = extract_bigrams(text)
    return sum(second not in successors.get(first, "") for first, second in bigrams), len(bigrams)


def _compute_deviance(count: int, total: int, rate: float) -> float:
    """Return the Chernoff bound on -log P(X >= count), where X is binomial with `total` trials and `rate`."""
    if count <= total * rate:
        return 0
    terms = ((count, total * rate), (total - count, total * (1 - rate)))
    return sum(observed * math.log(observed / expected) for observed, expected in terms if observed)
