"""Trains tokenizers from a corpus.

Every unit type is a BPE model that falls back to characters and then to bytes, so there is no unknown token.
A token includes its preceding space, so decoding is concatenation.
"""

import json
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import TokenizersBackend

from s2s_hub.errors import UserError
from s2s_hub.models.generation_search import VOCAB_BLOCK_SIZE
from s2s_hub.models.tokenization_pair import EOS, SPECIAL_TOKEN_KWARGS, SPECIAL_TOKENS, PairTokenizer
from s2s_hub.tokenization.units import Units

# No pre-token mixes letters with punctuation unless it starts with a space, so none can equal "</s>" or "<0x41>".
_PRE_TOKEN_PATTERNS: dict[Units, str] = {
    "subwords": r" ?[\p{L}\p{M}]+| ?[^ ]| ",  # One token per digit, so that no number is out of vocabulary.
    "words": r" ?[\p{L}\p{M}\p{N}]+| ?[^ ]| ",
    "symbols": r" [^ ]*",
}
_RESERVED_TOKENS = (*SPECIAL_TOKENS, *(f"<0x{byte:02X}>" for byte in range(256)))
_CHARACTER_VARIANTS = ("'’‘", '"“”„', " \u00a0\u202f\t")
_MAX_MERGES = 8000
_MAX_WORDS = 30_000
_MAX_CLOSED_VOCAB_SIZE = 2000
_MODEL_INPUT_NAMES = ["input_ids", "attention_mask"]
TOKENIZER_SAMPLE_SIZE = 200_000


def train_tokenizer(
    sources: Sequence[str],
    targets: Sequence[str],
    source_units: Units | None = None,
    target_units: Units | None = None,
    vocab_size: int | None = None,
    shared: bool | None = None,
) -> PairTokenizer:
    """An argument that is `None` is inferred from the corpus. `vocab_size` bounds each side's learned units."""
    sources = [unicodedata.normalize("NFC", text) for text in sources]
    if shared:
        if source_units and target_units and source_units != target_units:
            raise UserError(
                f"source_units={source_units} and target_units={target_units} must be the same units for a shared "
                "vocabulary, which copying=true also uses. Drop one of the settings."
            )
        source_units = target_units = source_units or target_units or _select_open_units([*sources, *targets])
    source_units = source_units or _select_open_units(sources)
    target_units = target_units or _select_closed_units(targets) or _select_open_units(targets)
    if shared is None:
        shared = source_units == target_units and _have_same_script(sources, targets)

    normalizer_steps = [normalizers.Strip(), normalizers.NFC(), *_build_variant_normalizers(sources)]
    if shared:
        source_model = target_model = _train_model([*sources, *targets], target_units, vocab_size)
    else:
        folding_steps = _build_folding_normalizers(sources)
        if folding_steps:
            sources = list(map(normalizers.Sequence(folding_steps).normalize_str, sources))
        normalizer_steps += folding_steps
        source_model = _train_model(sources, source_units, vocab_size)
        target_model = _train_model(targets, target_units, vocab_size)
    return PairTokenizer(
        source_tokenizer_object=_build_tokenizer(source_model, source_units, normalizer_steps),
        tokenizer_object=_build_tokenizer(target_model, target_units, []),
        source_units=source_units,
        target_units=target_units,
    )


def train_target_tokenizer(
    targets: Sequence[str], units: Units | None = None, vocab_size: int | None = None
) -> TokenizersBackend:
    """Train the tokenizer of a model whose source is not text."""
    targets = targets[:: math.ceil(len(targets) / TOKENIZER_SAMPLE_SIZE)]
    units = units or _select_closed_units(targets) or _select_open_units(targets)
    return TokenizersBackend(
        tokenizer_object=_build_tokenizer(_train_model(targets, units, vocab_size), units, []), **SPECIAL_TOKEN_KWARGS
    )


def train_source_tokenizer(
    texts: Sequence[str], units: Units | None, vocab_size: int | None, lowercase: bool, words: Iterable[str] = ()
) -> TokenizersBackend:
    """Train the tokenizer of a model whose output is not text. Each of `words` is a token, even if not in `texts`."""
    normalizer_steps = [
        normalizers.Strip(),
        normalizers.NFC(),
        *_build_variant_normalizers(texts),
        *[normalizers.Lowercase()] * lowercase,
    ]
    texts = list(map(normalizers.Sequence(normalizer_steps).normalize_str, texts))
    units = units or _select_open_units(texts)
    word_tokens = [f" {word}" for word in words if word.isalpha() and (word.islower() or not lowercase)]
    model = _train_model(texts, units, vocab_size, word_tokens if units != "characters" else [])
    return TokenizersBackend(
        tokenizer_object=_build_tokenizer(model, units, normalizer_steps),
        model_input_names=_MODEL_INPUT_NAMES,
        **SPECIAL_TOKEN_KWARGS,
    )


def train_lm_tokenizer(texts: Sequence[str], units: Units, vocab_size: int | None) -> TokenizersBackend:
    """Train a tokenizer for continuous text, which adds no special token and no prefix space."""
    tokenizer = _build_tokenizer(_train_model([*texts, "\n\n"], units, vocab_size), "characters", [normalizers.NFC()])
    if units != "characters":
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_PRE_TOKEN_PATTERNS[units]), "isolated")
    tokenizer.post_processor = processors.Sequence([])
    return TokenizersBackend(
        tokenizer_object=tokenizer, model_input_names=_MODEL_INPUT_NAMES, padding_side="left", **SPECIAL_TOKEN_KWARGS
    )


def _select_open_units(texts: Sequence[str]) -> Units:
    """Return characters for single words, codes and short unspaced texts, and subwords for longer texts."""
    word_count, character_count = sum(text.count(" ") + 1 for text in texts), sum(map(len, texts))
    return "characters" if word_count < 2 * len(texts) and character_count < 40 * len(texts) else "subwords"


def _select_closed_units(texts: Sequence[str]) -> Units | None:
    """Return symbols or words if new text is unlikely to have an out-of-vocabulary unit, else `None`.

    The fraction of tokens that occur once estimates that probability (Good, 1953).
    """
    distinct_texts = list(dict.fromkeys(texts))[:20_000]
    for units in ("symbols", "words"):
        counts = _count_pre_tokens(distinct_texts, units)
        total = counts.total()
        has_short_units = (
            sum(len(pre_token) * count for pre_token, count in counts.items()) < 3 * total
        )  # Includes the space.
        singleton_count = sum(count == 1 for count in counts.values())
        is_spaced = sum(text.count(" ") for text in distinct_texts) >= total / 3
        if (
            is_spaced
            and len(counts) <= _MAX_CLOSED_VOCAB_SIZE
            and singleton_count <= total * (0.05 if has_short_units else 0.002)
        ):
            return units
    return None


def _count_pre_tokens(texts: Sequence[str], units: Units) -> Counter[str]:
    pattern = regex.compile(_PRE_TOKEN_PATTERNS[units])
    return Counter(pre_token for text in texts for pre_token in pattern.findall(" " + text))


def _have_same_script(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Return whether most characters of each side also occur on the other."""
    left, right = (Counter("".join(texts[:5000]).replace(" ", "")) for texts in (sources, targets))
    common = left.keys() & right.keys()
    return all(sum(side[character] for character in common) > side.total() / 2 for side in (left, right))


def _build_variant_normalizers(sources: Sequence[str]) -> list[normalizers.Normalizer]:
    """Map each rare variant of a quote or a space to the variant that is most frequent in `sources`."""
    text = "\n".join(sources)
    steps: list[normalizers.Normalizer] = []
    for variants in _CHARACTER_VARIANTS:
        counts = {variant: text.count(variant) for variant in variants}
        canonical = max(counts, key=counts.__getitem__)
        min_count = min(100, counts[canonical] / 100)
        steps += [normalizers.Replace(variant, canonical) for variant in variants if counts[variant] < min_count]
    if text.count("  ") < min(100, text.count(" ") / 100):
        steps.append(normalizers.Replace(Regex("  +"), " "))
    return steps


def _build_folding_normalizers(sources: Sequence[str]) -> list[normalizers.Normalizer]:
    """Return normalizers that are lossless on `sources` and reduce unknown characters in other text."""
    alphabet = "".join(set().union(*sources))
    folding_steps: list[normalizers.Normalizer] = []
    if (alphabet == alphabet.lower()) != (alphabet == alphabet.upper()):  # The other case would be untrained.
        folding_steps.append(normalizers.Lowercase())
    if 2 * len(set(unicodedata.normalize("NFD", alphabet))) < len(alphabet):  # Hangul: 11,172 syllables, 67 letters.
        folding_steps.append(normalizers.NFD())
    return folding_steps


def _train_model(
    texts: Sequence[str], units: Units, vocab_size: int | None, word_tokens: Sequence[str] = ()
) -> models.BPE:
    character_counts = Counter("".join(texts))
    # Characters that occur once use the byte fallback, whose tokens would otherwise be untrained.
    alphabet = sorted({" ", *(character for character, count in character_counts.items() if count > 1)})
    learned_tokens: list[str] = []
    merges: list[tuple[str, str]] = []
    if units == "subwords":
        # On a small corpus a large vocabulary has a token for each word, which leaves the subwords untrained.
        merge_count = vocab_size or min(_MAX_MERGES, round(2.5 * math.sqrt(character_counts.total())))
        tokenizer = _build_tokenizer(models.BPE(), units, [])
        trainer = trainers.BpeTrainer(
            vocab_size=len(alphabet) + merge_count,
            min_frequency=5,
            initial_alphabet=alphabet,
            limit_alphabet=len(alphabet),
            max_token_length=32,
            show_progress=False,
        )
        tokenizer.train_from_iterator(texts, trainer)
        merges = [(left, right) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]]
        learned_tokens = [left + right for left, right in merges]
        if len(merges) > VOCAB_BLOCK_SIZE**2:  # A beam search is faster if the size is a multiple.
            while len({*_RESERVED_TOKENS, *alphabet, *learned_tokens}) % VOCAB_BLOCK_SIZE:
                del merges[-1], learned_tokens[-1]
    elif units != "characters":
        min_count = 1 if _select_closed_units(texts) else 2  # In an open set, singleton_count train the fallback.
        counts = _count_pre_tokens(texts, units).most_common(vocab_size or _MAX_WORDS)
        learned_tokens = [pre_token for pre_token, count in counts if count >= min_count]
    vocab = {
        token: index
        for index, token in enumerate(dict.fromkeys([*_RESERVED_TOKENS, *alphabet, *learned_tokens, *word_tokens]))
    }
    return models.BPE(
        vocab, merges, byte_fallback=True, ignore_merges=bool(word_tokens) or units in ("words", "symbols")
    )


def _build_tokenizer(model: models.BPE, units: Units, normalizer_steps: list[normalizers.Normalizer]) -> Tokenizer:
    tokenizer = Tokenizer(model)
    decoder_steps = [decoders.ByteFallback(), decoders.Fuse()]
    if units != "characters":  # A prefix space gives the first word the same token as in other positions.
        normalizer_steps = [*normalizer_steps, normalizers.Prepend(" ")]
        decoder_steps.append(decoders.Strip(" ", left=1))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_PRE_TOKEN_PATTERNS[units]), "isolated")
    tokenizer.normalizer = normalizers.Sequence(normalizer_steps)
    tokenizer.decoder = decoders.Sequence(decoder_steps)
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"$A {EOS}", pair=f"$A {EOS} $B {EOS}", special_tokens=[(EOS, SPECIAL_TOKENS.index(EOS))]
    )
    return tokenizer
