import pytest
from datasets import Dataset

from s2s_hub import Corpus
from s2s_hub.data.splitting import hold_out_by_source


@pytest.mark.parametrize("seed", range(3))
def test_held_out_rows_share_no_source_with_training(seed):
    sources = [spelling.format(number) for number in range(200) for spelling in ("é {}", "É  {}", "e\u0301 {}")]
    corpus = Corpus(Dataset.from_dict({"source": sources, "target": sources}), "corpus")
    train, valid = hold_out_by_source(corpus, 1000, seed)
    numbers = [{source.split()[1] for source in split.rows["source"]} for split in (train, valid)]
    assert (len(train.rows), len(valid.rows)) == (570, 30)
    assert not numbers[0] & numbers[1]


def test_frequent_source_stays_in_training():
    sources = [*map(str, range(1000)), *[f"common {number}" for number in range(100)] * 20]
    corpus = Corpus(Dataset.from_dict({"source": sources, "target": sources}), "corpus")
    validation_sources = hold_out_by_source(corpus, 1000, 0)[1].rows["source"][:]
    assert len(validation_sources) == 150
    assert all(source.isdigit() for source in validation_sources)
