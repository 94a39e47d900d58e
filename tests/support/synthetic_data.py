"""Synthetic corpora whose targets follow from a rule."""

import random

WORDS = ["cat", "dog", "bird", "fish", "red", "blue", "green", "runs", "sees", "eats", "small", "large"]
TINY = ["--set", "hidden_size=64", "--set", "batch_tokens=400"]
TINY_SETTINGS = {"hidden_size": 32, "batch_tokens": 200}
TINY_CHAT = ["--set=hidden_size=48", "--set=batch_tokens=400", "--set=learning_rate=0.01", "--set=encoder_layers=1"]


def build_messages(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def generate_reversed_words(count, seed):
    rng = random.Random(seed)
    sentences = (rng.sample(WORDS, rng.randint(3, 6)) for _ in range(count))
    return [(" ".join(words) + ".", " ".join(reversed(words)) + ".") for words in sentences]


def generate_pronunciations(count, seed):
    """`c` is soft before `i` and `e`, and `sh` is one phone."""
    rng = random.Random(seed)
    pairs = []
    for _ in range(count):
        syllables = [(rng.choice(["c", "sh", "t", "m", "l"]), rng.choice("aeiou")) for _ in range(rng.randint(2, 4))]
        phones = [
            {"c": "t͡ʃ" if vowel in "ie" else "kʰ", "sh": "ʃ"}.get(onset, onset) + " " + vowel
            for onset, vowel in syllables
        ]
        pairs.append(("".join(map("".join, syllables)), " ".join(phones)))
    return pairs


def generate_spelled_digits(count, seed):
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    rng = random.Random(seed)
    codes = ("".join(rng.choices("0123456789", k=rng.randint(3, 5))) for _ in range(count))
    return [(code, " ".join(names[int(digit)] for digit in code)) for code in codes]


def generate_unseen_pairs(generate, count=100):
    """Pairs whose sources are not among the first 4,000 made with seed 0."""
    training_sources = dict(generate(4000, 0))
    return [pair for pair in generate(20 * count, 1) if pair[0] not in training_sources][:count]


def write_pairs(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    return path
