import pytest

from s2s_hub import DataSource
from s2s_hub.data.pairs import iter_pairs
from support.pairs import TASK


@pytest.fixture
def create_source(tmp_path):
    def create(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return DataSource(tmp_path / name, **options)

    return create


@pytest.fixture
def read_file(create_source):
    """Writes a file, and returns the pairs that the translation task reads from it."""

    def read(name, content, names=TASK.columns, **options):
        return list(iter_pairs(create_source(name, content, **options), names))

    return read
