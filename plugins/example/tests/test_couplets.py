import random

from s2s_couplets import CharacterMatch

import s2s_hub
from s2s_hub.testing import TaskChecks

OPPOSITES = dict(zip("天山日春南上大古红来", "地水月秋北下小今绿去", strict=True))


class TestCouplets(TaskChecks):
    task = "couplets"
    settings = {"hidden_size": 32}  # noqa: RUF012

    @classmethod
    def examples(cls, directory):
        rng = random.Random(0)
        lines = [rng.sample(list(OPPOSITES), rng.randint(3, 6)) for _ in range(100)]
        rows = ["".join(line) + "\t" + "".join(map(OPPOSITES.get, line)) + "\n" for line in lines]
        (directory / "couplets.tsv").write_text("".join(rows))
        return directory / "couplets.tsv"

    def test_even_an_untrained_model_keeps_the_length(self, folder):
        lines = ["天", "春山红日", "", "龘𠀀来", "天山日春南上大古红来" * 3]
        for options in ({}, {"num_beams": 1}, {"do_sample": True}):
            assert list(map(len, s2s_hub.pipeline(folder)(lines, **options))) == list(map(len, lines))


def test_character_match_compares_by_position():
    scores = CharacterMatch().compute(predictions=["地水", "月秋北"], references=["地水", "秋月北"])
    assert scores == {"character_match": 60}
