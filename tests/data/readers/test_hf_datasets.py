"""`Dataset` objects, the files that `datasets` writes, and data set directories."""

import gzip
import json
import os

import pytest
from datasets import ClassLabel, Dataset, DatasetDict

from s2s_hub import DataSource, UserError
from s2s_hub.data.options import DataOptions
from support.pairs import PAIRS, TASK, get_pairs

NESTED = Dataset.from_dict({"translation": [{"en": source, "fr": target} for source, target in PAIRS]})
LABELED = Dataset.from_dict({"text": list("abc"), "label": [1, -1, 0]}).cast_column(
    "label", ClassLabel(names=["no", "yes"])
)
LABEL_CARD = """---
dataset_info:
  features:
  - {name: text, dtype: string}
  - {name: label, dtype: {class_label: {names: {'0': 'no', '1': 'yes'}}}}
---
"""
CSV = 'a,b\nnull,NA\n007,2020-01-02\n"Hello, you.",Salut; toi.\n1.50,None\n'


def open_directory(directory, role="train", split=None):
    return DataOptions(role, None, None, None, None, "utf-8", None, directory, split=split).open(with_validation=True)


def read_directory(directory, split=None):
    return get_pairs(TASK.read(open_directory(directory, split=split)[0]))


def test_nested_parquet_columns_have_dotted_names(tmp_path):
    NESTED.to_parquet(path := tmp_path / "a.parquet")
    assert get_pairs(TASK.read(DataSource(path))) == PAIRS
    reversed_source = DataSource(path, source_column="translation.fr", target_column="en")
    assert get_pairs(TASK.read(reversed_source)) == [pair[::-1] for pair in PAIRS]


def test_dataset_selection_is_respected():
    assert get_pairs(TASK.read(DataSource(NESTED.select([2, 0])))) == [PAIRS[2], PAIRS[0]]


def test_class_label_names_are_read_wherever_they_are_stored(tmp_path):
    LABELED.to_parquet(tmp_path / "parquet/train.parquet")
    LABELED.save_to_disk(tmp_path / "saved")
    LABELED.to_csv(tmp_path / "csv/train.csv")
    (tmp_path / "csv/README.md").write_text(LABEL_CARD)
    files = [tmp_path / "parquet/train.parquet", *tmp_path.glob("saved/*.arrow")]
    results = [get_pairs(TASK.read(DataSource(data))) for data in (LABELED, *files)]
    results += [read_directory(tmp_path / name) for name in ("parquet", "saved", "csv")]
    assert results == [[("a", "yes"), ("c", "no")]] * 6


@pytest.mark.parametrize("name", ["train.csv", "train.jsonl"])
def test_cells_in_directory_stay_text(tmp_path, name):
    records = "\n".join(json.dumps({"source": source, "target": target}) for source, target in PAIRS)
    (tmp_path / name).write_text(CSV if name.endswith(".csv") else records)
    assert read_directory(tmp_path) == PAIRS
    assert read_directory(tmp_path, "train[:2]+train[-1:]") == [*PAIRS[:2], PAIRS[-1]]


@pytest.mark.parametrize(
    ("options", "template"),
    [("", "source,target\n{},b\n"), ("  sep: ':'\n  column_names: [source, target]\n", "{}:b\n")],
    ids=["plain", "card options"],
)
def test_replaced_archive_is_reread_with_the_card_options(tmp_path, options, template):
    (tmp_path / "README.md").write_text(
        f"---\nconfigs:\n- config_name: default\n  data_files: train.csv.gz\n{options}---\n"
    )
    for source in ("old", "new"):
        (tmp_path / "train.csv.gz").write_bytes(gzip.compress(template.format(source).encode()))
        os.utime(tmp_path / "train.csv.gz", (0, 0))
        assert read_directory(tmp_path) == [(source, "b")]


def test_saved_dataset_provides_its_validation_split(tmp_path):
    DatasetDict(train=NESTED, validation=NESTED.select([1])).save_to_disk(tmp_path)
    assert [get_pairs(TASK.read(source)) for source in open_directory(tmp_path)] == [PAIRS, PAIRS[1:2]]
    with pytest.raises(UserError, match="no split 'test'"):
        open_directory(tmp_path, "test")
