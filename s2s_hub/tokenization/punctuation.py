"""Removes the spaces that pre-tokenized corpora have around punctuation, as in `I do n't know , Jim .`"""

import re
from collections.abc import Sequence

from tokenizers import Regex, normalizers

# (pattern, replacement) pairs without capture groups, so that a saved tokenizer can apply them as normalizers.
_REPLACEMENTS = (
    (r"\A +| +\z|(?<= ) +", ""),
    (r"(?<=\p{L}) ?['’] ?(?=(?:s|t|m|d|re|ve|ll|clock)\b)", "'"),
    (r"(?<=\p{L}) (?=n't\b)", ""),
    (r"(?<=\S) (?![:;]\))(?=[.,!?;:%)\]]+(?:[\s\"'”’]|\z|\p{Lu}[\p{Ll} ']))", ""),
    (r"(?<=[(\[“¿¡]) | (?=”)|(?<=[$£€#]) (?=\d)", ""),
    (r"\.(?<=\p{Ll}\.)(?=\p{Lu}[\p{Ll} '])", ". "),
)
_DETACHED, _ATTACHED = re.compile(r"\S [.,](?: |$)"), re.compile(r"\w[.,](?: |$)")


def has_detached_punctuation(texts: Sequence[str]) -> bool:
    """Counts only full stops and commas, because French puts a space before the other marks."""
    sample = "\n".join(text + " " for text in texts[:: max(1, len(texts) // 2000)])
    return len(_DETACHED.findall(sample)) > len(_ATTACHED.findall(sample))


def attach_punctuation() -> normalizers.Normalizer:
    return normalizers.Sequence(
        [normalizers.Replace(Regex(pattern), replacement) for pattern, replacement in _REPLACEMENTS]
    )
