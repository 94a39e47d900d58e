"""Learns from the corpus the usual letter case of each source word, and which capitalized words are names.

The lexicon has three types of key: `dog` is the usual form of a word that is translated, `+FILE` is another form that
is translated, and `=Gates` is a form that is copied although the word's usual form is translated. Any other name is
absent, so an unseen name and a seen one are treated alike.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from s2s_translation.letter_case import CAPITALIZED_WORD, WORD, has_title_shape

_MAX_WORD_COUNT = 50_000
_MIN_VARIANT_COUNT = 5
_MIN_NAME_COPY_RATE, _MIN_CAPITALIZED_COPY_RATE = 0.4, 0.67
_PRIOR_WEIGHT = 5


@dataclass
class _FormCounts:
    """The occurrences of a form that has a capital. An initial one is no evidence for its case."""

    initial: int = 0
    medial: int = 0
    initial_copied: int = 0
    medial_copied: int = 0

    @property
    def is_name(self) -> bool:
        return 2 * self.medial_copied >= self.medial if self.medial else 2 * self.initial_copied >= self.initial


class CaseStatistics:
    def __init__(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        self.sources, self.targets = sources, targets
        word_counts = Counter(WORD.findall("\n".join(sources)))
        self.lowercase_counts = Counter({word: count for word, count in word_counts.items() if word.islower()})
        self.forms: dict[str, dict[str, _FormCounts]] = defaultdict(lambda: defaultdict(_FormCounts))
        for source, target in zip(sources, targets, strict=True):
            for match in CAPITALIZED_WORD.finditer(source):
                counts = self.forms[match[0].lower()][match[0]]
                is_copied = len(match[0]) > 1 and match[0] in target and match[0] in WORD.findall(target)
                if match["medial"] is None:
                    counts.initial += 1
                    counts.initial_copied += is_copied
                else:
                    counts.medial += 1
                    counts.medial_copied += is_copied
        self.word_count = word_counts.total()

    def get_lexicon_keys(self) -> set[str]:
        totals = self.lowercase_counts.copy()
        totals.update({word: sum(c.initial + c.medial for c in forms.values()) for word, forms in self.forms.items()})
        keys = set()
        for word, _ in totals.most_common(_MAX_WORD_COUNT):
            forms, usual_form = self.forms.get(word, {}), self._get_usual_form(word)
            if usual_form in forms and forms[usual_form].is_name:
                continue
            keys.add(usual_form)
            for form, counts in forms.items():
                if counts.medial and counts.is_name:
                    keys.add(f"={form}")
                elif form != usual_form and counts.medial >= _MIN_VARIANT_COUNT:
                    keys.add(f"+{form}")
        return keys

    def are_names_copied(self) -> bool:
        """Estimate from the words that occur once whether an unseen capitalized word is copied to the target.

        It is not if the source language capitalizes its nouns, or if the target is in another script.
        """
        singletons = [
            counts
            for word, forms in self.forms.items()
            if word not in self.lowercase_counts and len(forms) == 1
            for counts in forms.values()
            if (counts.initial, counts.medial) == (0, 1)
        ]
        source_letters = set(filter(str.isalpha, "".join(self.sources[:1000]).lower()))
        target_letters = list(filter(str.isalpha, "".join(self.targets[:1000]).lower()))
        prior = sum(letter in source_letters for letter in target_letters) / max(1, len(target_letters))
        copied_count = sum(counts.medial_copied for counts in singletons) + _PRIOR_WEIGHT * prior
        return copied_count >= _MIN_NAME_COPY_RATE * (len(singletons) + _PRIOR_WEIGHT)

    def are_capitalized_words_copied(self) -> bool:
        """Estimate whether an ordinary word is copied when it has a capital inside a sentence for the first time."""
        is_copied = [
            counts.medial_copied
            for word, forms in self.forms.items()
            for form, counts in forms.items()
            if counts.medial == 1 <= self.lowercase_counts[word] and not form.isupper()
        ]
        return sum(is_copied) >= _MIN_CAPITALIZED_COPY_RATE * (len(is_copied) + _PRIOR_WEIGHT)

    def is_title_case_kept(self) -> bool:
        """Return `False` if Title Case sources are common and their targets are not in Title Case."""
        pairs = zip(self.sources, self.targets, strict=True)
        is_kept = [has_title_shape(target) for source, target in pairs if has_title_shape(source)]
        return len(is_kept) < len(self.sources) / 100 or 2 * sum(is_kept) >= len(is_kept)

    def get_unpredictable_fraction(self) -> float:
        """Return the fraction of words whose case does not follow from the word and its position."""
        initial_count = sum(source[:1].isupper() for source in self.sources)
        count = min(initial_count, sum(source[:1].islower() for source in self.sources))
        for word, forms in self.forms.items():
            form_counts = [self.lowercase_counts[word], *(counts.medial for counts in forms.values())]
            count += sum(form_counts) - max(form_counts)
        return count / max(1, self.word_count)

    def _get_usual_form(self, word: str) -> str:
        forms = self.forms.get(word, {})
        form = max(forms, key=lambda form: forms[form].medial, default=word)
        if form == word or forms[form].medial > self.lowercase_counts[word]:
            return form
        is_only_initial = word not in self.lowercase_counts
        return form if is_only_initial and forms[form].is_name else word
