"""BLEU-4 and CIDEr as the COCO caption library computes them: on lower-case words, without punctuation."""

import math
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex
import sacrebleu

from s2s_hub import Metric
from s2s_hub.toolkit import UNSPACED_SCRIPT_PATTERN, Bleu

type Words = Sequence[str]
type NGram = tuple[str, ...]
_ORDERS = range(1, 5)
_SIGMA = 6.0
_LETTER = rf"(?:(?!{UNSPACED_SCRIPT_PATTERN}|(?<=\w)n't\b)[\p{{L}}\p{{M}}\p{{N}}])"
# As in the Penn Treebank tokenizer, which the library runs in Java: clitics are words, and hyphens do not split.
_WORD = regex.compile(
    rf"n't\b|'(?:s|m|d|re|ve|ll)\b|(?:\p{{L}}\.){{2,}}|{_LETTER}+(?:(?:[-/]|(?<=\d)[.,:](?=\d)){_LETTER}+)*"
    rf"|{UNSPACED_SCRIPT_PATTERN}\p{{M}}*|[\p{{S}}#%&@]"
)


def split_words(caption: str) -> list[str]:
    return list(_WORD.findall(unicodedata.normalize("NFC", caption).lower().replace("’", "'")))


class _TfIdfVector(NamedTuple):
    weights: dict[NGram, float]
    norm: float


class _VectorizedCaption(NamedTuple):
    vectors: list[_TfIdfVector]  # One for each n-gram order.
    length: int


class CiderScorer:
    """CIDEr-D (Vedantam et al., 2015). For the document frequency, an image's captions form one document."""

    def __init__(self, captions_by_image: Sequence[Iterable[Words]]) -> None:
        frequencies = Counter(
            ngram
            for captions in captions_by_image
            for ngram in {ngram for caption in captions for order in _ORDERS for ngram in _iter_ngrams(caption, order)}
        )
        self.max_idf = math.log(len(captions_by_image))
        self.idf = {ngram: self.max_idf - math.log(count) for ngram, count in frequencies.items() if count > 1}

    def score_outputs(self, outputs: Iterable[Words], references: Iterable[Words]) -> list[float]:
        """Score each output against one image's `references`, on the library's scale."""
        vectorized = list(map(self._vectorize, references))
        return [
            10 * statistics.fmean(_compute_similarity(output, reference) for reference in vectorized)
            for output in map(self._vectorize, outputs)
        ]

    def _vectorize(self, caption: Words) -> _VectorizedCaption:
        vectors = []
        for order in _ORDERS:
            counts = Counter(_iter_ngrams(caption, order))
            weights = {ngram: count * self.idf.get(ngram, self.max_idf) for ngram, count in counts.items()}
            vectors.append(_TfIdfVector(weights, math.hypot(*weights.values()) or 1))
        return _VectorizedCaption(vectors, max(1, len(caption)))


def _iter_ngrams(caption: Words, order: int) -> Iterable[NGram]:
    return zip(*(caption[start:] for start in range(order)), strict=False)


def _compute_similarity(output: _VectorizedCaption, reference: _VectorizedCaption) -> float:
    """Return the mean clipped cosine similarity over the orders, with a Gaussian length penalty."""
    total = 0.0
    for (weights, norm), (targets, target_norm) in zip(output.vectors, reference.vectors, strict=True):
        product = sum(min(weight, targets[key]) * targets[key] for key, weight in weights.items() if key in targets)
        total += product / (norm * target_norm)
    return total / len(_ORDERS) * math.exp(-((output.length - reference.length) ** 2) / (2 * _SIGMA**2))


class Cider(Metric):
    """CIDEr-D against all of an image's captions, times 100."""

    key, several_references = "cider", True

    def measure(self, predictions: list[str], references: list[list[str]]) -> float:
        return statistics.fmean(score for (score,) in self.compute_statistics(predictions, references))

    def compute_statistics(self, predictions: list[str], references: list[list[str]]) -> list[list[float]]:
        captions_by_image = [list(map(split_words, captions)) for captions in references]
        scorer = CiderScorer(captions_by_image)
        return [
            [100 * scorer.score_outputs([split_words(prediction)], captions)[0]]
            for prediction, captions in zip(predictions, captions_by_image, strict=True)
        ]


class CaptionBleu(Bleu):
    """BLEU-4 against all of an image's captions."""

    def create_scorer(self, references: list[list[str]]) -> sacrebleu.BLEU:
        return sacrebleu.BLEU(tokenize="none", smooth_method="none")

    def normalize(self, text: str) -> str:
        return " ".join(split_words(text))
