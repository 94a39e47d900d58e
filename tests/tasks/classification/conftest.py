import pytest

import s2s_hub
from support.reviews import generate_reviews
from support.synthetic_data import write_pairs


@pytest.fixture(scope="session")
def classifier_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("classification")
    corpus = write_pairs(directory / "train.tsv", [("text", "label"), *generate_reviews(500, 0)])
    settings = {"hidden_size": 16, "learning_rate": 0.01}
    return s2s_hub.train("classification", corpus, output=directory / "m", max_steps=60, settings=settings).output
