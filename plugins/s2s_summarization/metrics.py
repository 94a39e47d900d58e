"""ROUGE (Lin, 2004) from the `rouge-score` library: the mean F-score, without stemming."""

import statistics
import unicodedata
from typing import TYPE_CHECKING

import regex

from s2s_hub import Metric
from s2s_hub.toolkit import UNSPACED_SCRIPT_PATTERN, lazy_import

if TYPE_CHECKING:
    from rouge_score import rouge_scorer
else:
    rouge_scorer = lazy_import("rouge_score.rouge_scorer")

_WORD = regex.compile(rf"{UNSPACED_SCRIPT_PATTERN}\p{{M}}*|(?:(?!{UNSPACED_SCRIPT_PATTERN})[\p{{L}}\p{{M}}\p{{N}}])+")


class _UnicodeTokenizer:
    """Equals the library's tokenizer on ASCII text, and keeps the non-ASCII letters that it drops."""

    def tokenize(self, text: str) -> list[str]:
        return [word for word in _WORD.findall(unicodedata.normalize("NFC", text).lower()) if word[0].isalnum()]


class _Rouge(Metric):
    several_references = True

    def measure(self, predictions: list[str], references: list[list[str]]) -> float:
        scorer = rouge_scorer.RougeScorer([self.key], tokenizer=_UnicodeTokenizer())
        return 100 * statistics.fmean(
            scores[self.key].fmeasure for scores in map(scorer.score_multi, references, predictions, strict=True)
        )


class Rouge1(_Rouge):
    """Unigram overlap with the best-matching reference."""

    key = "rouge1"


class Rouge2(_Rouge):
    """Bigram overlap with the best-matching reference."""

    key = "rouge2"


class RougeL(_Rouge):
    """The longest common subsequence of words with the best-matching reference."""

    key = "rougeL"
