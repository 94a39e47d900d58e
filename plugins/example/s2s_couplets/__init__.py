"""Given the first line of a Chinese couplet, writes a second of the match_count length."""

from collections.abc import Sequence
from typing import Any

from s2s_hub import Metric, Prediction, TextTask
from s2s_hub.toolkit import check_texts


class Couplets(TextTask):
    metrics = ("character_match", "bleu")

    def predict(
        self, model: Any, processor: Any, inputs: Sequence[Any], n_best: int = 1, **options: Any
    ) -> list[list[Prediction]]:
        check_texts(inputs)
        # With no bytes, spaces or special tokens but the end, a token is a character.
        suppressed_ids = [
            token_id for token, token_id in processor.get_vocab().items() if len(token.strip()) != 1 and token != "</s>"
        ]
        predictions: dict[str, list[Prediction]] = {}
        for length in {len(line.strip()) for line in inputs}:
            lines = [line for line in inputs if len(line.strip()) == length]
            constraints = {"min_new_tokens": length, "max_new_tokens": length + 1, "suppress_tokens": suppressed_ids}
            constraints["forced_eos_token_id"] = processor.eos_token_id
            predictions |= dict(
                zip(lines, super().predict(model, processor, lines, n_best, **options | constraints), strict=True)
            )
        return [predictions[line] for line in inputs]


class CharacterMatch(Metric):
    """The percentage of the references' characters that the outputs have in the match_count place."""

    key = "character_match"

    def measure(self, predictions: list[str], references: list[str]) -> float:
        pairs = zip(predictions, references, strict=True)
        match_count = sum(predicted == expected for pair in pairs for predicted, expected in zip(*pair, strict=False))
        return 100 * match_count / sum(map(len, references))
