"""Measures what a translation model keeps unchanged, and how letter case affects it.

    python benchmarks/pass_through.py MODEL SOURCES REFERENCES [--int8] [--bare]

SOURCES and REFERENCES are parallel files of English sentences and their translations. Each probe is a source sentence
with one seeded edit. `--bare` measures `generate()` alone, without the pipeline's preprocessing.
"""

import argparse
import json
import random
import re
from collections.abc import Callable
from itertools import batched
from pathlib import Path

import sacrebleu

import s2s_hub

type Translate = Callable[[list[str]], list[str]]

PROBE_COUNT = 200
NOUN_PHRASE = re.compile(r"\b(?:[Aa]n?|[Tt]he) ([a-z]+)(?= (?:is|was|in|on|with|of|and|at|to)\b| ?[.,])")
CORPUS_NAME = re.compile(r"(?<=[^\W\d_] |, )[A-Z][^\W\d_]{3,}")
LOOP = re.compile(r"(\D{4,}?)\1{3,}|\s{10,}")
NAMES = ("Zbigniew", "Ngozi", "Oyelaran", "Siobhán", "Kwabena", "Przemyśl", "Aurélie", "Vasterholm", "Itzel", "Yusuke")


def create_number(rng: random.Random) -> str:
    return rng.choice([f"{rng.randint(2, 99)}", f"{rng.randint(100, 2030)}", f"{rng.uniform(1, 9999):,.2f}"])


# Each takes the matched phrase, and returns its replacement and the texts that the output must have once.
EDITS: dict[str, Callable[[re.Match[str], random.Random], tuple[str, list[str]]]] = {
    "numbers": lambda match, rng: (f"{match[0]} number {(text := create_number(rng))}", [text]),
    "addresses": lambda match, rng: (
        text := rng.choice(["https://example.org/a/v2?id={}", "desk{}@example.org"]).format(rng.randrange(99)),
        [text],
    ),
    "placeholders": lambda match, rng: (text := rng.choice(["%s", "{0}", "{{user.name}}", "%(item)s", "%1$s"]), [text]),
    "tags": lambda match, rng: (match[0].removesuffix(match[1]) + f"<b>{match[1]}</b>", ["<b>", "</b>"]),
    "emoji": lambda match, rng: (f"{match[0]} {(text := rng.choice(['🎂', '👍🏽', '🇫🇷', '👩‍🔬', '❤️']))}", [text]),
    "unseen_names": lambda match, rng: (text := rng.choice(NAMES), [text]),
}


def load_translators(model: str, int8: bool, bare: bool) -> tuple[Translate, Callable[[list[str]], list[bool]]]:
    """Return functions that translate texts, and that tell for each whether its output needed a warning."""
    pipe = s2s_hub.pipeline(model, int8=int8)

    def generate(texts: list[str]) -> list[str]:
        outputs = []
        for batch in batched(texts, 50, strict=False):
            token_ids = pipe.model.generate(**pipe.processor(list(batch), padding=True, return_tensors="pt"))
            outputs += pipe.processor.batch_decode(token_ids, skip_special_tokens=True)
        return outputs

    return generate if bare else pipe, lambda texts: [bool(best[0].warnings) for best in pipe.predict(texts)]


def compute_percentage(flags: list[bool]) -> float | None:
    return round(100 * sum(flags) / len(flags), 1) if flags else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "sources", "references"):
        parser.add_argument(name)
    for name in ("--int8", "--bare"):
        parser.add_argument(name, action="store_true")
    arguments = parser.parse_args()
    sources, references = (
        Path(file).read_text("utf-8").splitlines() for file in (arguments.sources, arguments.references)
    )
    translate, find_warnings = load_translators(arguments.model, arguments.int8, arguments.bare)

    def compute_bleu(outputs: list[str], lowercase: bool) -> float:
        return round(sacrebleu.corpus_bleu(outputs, [references], lowercase=lowercase, force=True).score, 2)

    outputs = translate(sources)
    names = [
        name in output
        for source, reference, output in zip(sources, references, outputs, strict=True)
        for name in CORPUS_NAME.findall(source)
        if name in reference
    ]
    results = {
        "bleu": compute_bleu(outputs, lowercase=False),
        "uncased_bleu": compute_bleu(outputs, lowercase=True),
        "uncased_bleu_upper": compute_bleu(translate([source.upper() for source in sources]), lowercase=True),
        "uncased_bleu_title": compute_bleu(translate([source.title() for source in sources]), lowercase=True),
        "loops": sum(bool(LOOP.search(output)) for output in outputs),
        "corpus_names": compute_percentage(names),
    }
    rng, matches = random.Random(0), list(filter(None, map(NOUN_PHRASE.search, sources)))[:PROBE_COUNT]
    for kind, edit in EDITS.items():
        replacements, expected = zip(*(edit(match, rng) for match in matches), strict=True)
        probes = [
            match.string[: match.start()] + replacement + match.string[match.end() :]
            for match, replacement in zip(matches, replacements, strict=True)
        ]
        results[kind] = compute_percentage(
            [
                all(output.count(text) == probe.count(text) for text in texts)
                for probe, output, texts in zip(probes, translate(probes), expected, strict=True)
            ]
        )
        if not arguments.bare:
            results[f"{kind}_warned"] = compute_percentage(find_warnings(probes))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
