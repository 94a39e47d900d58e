"""Language-independent sentence splitting, by a pattern that is also valid in JavaScript with the `u` flag."""

import regex

from s2s_translation.spans import SENTINEL_CLASS

_ABBREVIATIONS = (
    "Mr Mrs Ms Messrs Dr Drs Prof Rev Hon Sen Rep Gov Pres Gen Col Maj Capt Lt Sgt Sr Sra Srta Jr St Ste Mt Ft Ave "
    "Blvd Inc Ltd Co Corp Dept Univ No Nos Nr Fig Vol Art Sec Jan Feb Aug Sep Sept Oct Nov Dec Mme Mlle MM Hr Fr Dra "
    "Sig vs cf ca approx pp vol fig bzw ggf inkl sog vgl ул им проф"
)
_CLOSING = rf"(?:[\"'”’»“)\]]| [»”]|{SENTINEL_CLASS}){{0,8}}"
_WORD_START = r"(?<![\p{L}\p{M}\p{N}])"
_AFTER_FULL_STOP = (
    # An initial, an ordinal such as the one in "am 3. Mai", or an abbreviation.
    rf"(?<!{_WORD_START}(?:\p{{L}}|(?<![.,:])[0-9]{{1,2}}|{'|'.join(_ABBREVIATIONS.split())})\.)"
)

# It matches the whitespace between two sentences. A lower-case sentence may follow only a lower-case one.
DEFAULT_SENTENCE_BOUNDARY = (
    rf"(?<=[.!?…।۔؟։።]{_CLOSING}){_AFTER_FULL_STOP}\s+(?![»”\s])"
    rf"|(?<=[。！？][」』”’）]{{0,4}})(?![。！？」』”’）])\s*"
)


def split_sentences(text: str, boundary_pattern: str = DEFAULT_SENTENCE_BOUNDARY) -> list[str]:
    """Return each sentence with its trailing whitespace. An ambiguous boundary is not split."""
    sentences, start = [], 0
    for boundary in regex.finditer(boundary_pattern, text):
        end = boundary.end()
        if end < len(text) and (text[start].islower() or not text[end].islower()):
            sentences.append(text[start:end])
            start = end
    return [*sentences, text[start:]]
