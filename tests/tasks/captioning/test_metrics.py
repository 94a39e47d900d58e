import random

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

from s2s_captioning.metrics import split_words
from s2s_hub.tasks import registry
from support.synthetic_data import WORDS


def test_bleu_and_cider_match_coco_caption_library():
    rng = random.Random(0)

    def generate_caption():
        return " ".join(rng.choices(WORDS[:5], k=rng.randint(0, 12)))

    outputs = [generate_caption() for _ in range(60)]
    references = [[f"a {generate_caption()}".strip() for _ in range(rng.randint(1, 5))] for _ in outputs]
    coco_arguments = (dict(enumerate(references)), {index: [output] for index, output in enumerate(outputs)})
    sentences = [output.capitalize() + "." for output in outputs]
    scores = {
        "caption_bleu": Bleu(4).compute_score(*coco_arguments, verbose=0)[0][3],
        "cider": Cider().compute_score(*coco_arguments)[0],
    }
    for name, expected in scores.items():
        metric = registry.find_plugin("metric", name).load()()
        (actual,) = metric.compute(predictions=sentences, references=references).values()
        sums = list(map(sum, zip(*metric.compute_statistics(sentences, references), strict=True)))
        assert (actual, metric.aggregate(sums, len(sentences))) == pytest.approx((100 * expected,) * 2)
        assert actual > 1


def test_split_words_matches_penn_treebank():
    text = "A man's T-shirt, with \"No. 3.5\" -- he can't stop! 狗在跑"
    assert " ".join(split_words(text)) == "a man 's t-shirt with no 3.5 he ca n't stop 狗 在 跑"
