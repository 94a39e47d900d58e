import json
import logging
import os
import random
import socket
import sys
import sysconfig
import tempfile
from pathlib import Path

from support.hub_server import WRITER, Hub

# Set before any Hugging Face library is imported: the tests use no network, cache or user settings.
_home, _hub = tempfile.TemporaryDirectory(prefix="s2s-hub-tests-"), Hub()
for _name in ("HF_TOKEN", "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    os.environ.pop(_name, None)
os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_HOME=_home.name,
    HF_ENDPOINT=_hub.url,
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_PROGRESS_BARS="1",  # The command sets this itself, but here it runs after transformers has read it.
    GRADIO_TEMP_DIR=os.path.join(_home.name, "gradio"),
    S2S_HUB_AUTO_EXPORT="0",  # Tracing each of the many test models would take minutes. test_api.py turns it on.
    OMP_NUM_THREADS="1",  # The models are tiny, and two processes share the work.
)

import pytest  # noqa: E402
from huggingface_hub import constants  # noqa: E402
from hypothesis import settings  # noqa: E402

from s2s_hub.cli.main import main  # noqa: E402
from support.synthetic_data import TINY, TINY_CHAT, WORDS, build_messages, generate_reversed_words, write_pairs  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def cli(capsys):
    """Return a function that runs `s2s-hub` in this process and returns its status, stdout and stderr."""

    def run_cli(*arguments):
        capsys.readouterr()
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as error:
            status = error.code
        return status, *capsys.readouterr()

    return run_cli


@pytest.fixture
def captured_logs(caplog):
    logger = logging.getLogger("s2s_hub")
    logger.addHandler(caplog.handler)
    yield caplog
    logger.removeHandler(caplog.handler)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """An empty Hub on loopback, an empty cache, and a token that may write."""
    _hub.reset()
    for name, value in {"HF_HUB_OFFLINE": False, "HF_HUB_CACHE": str(tmp_path / "cache")}.items():
        monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv(name, value or "0")
    monkeypatch.setenv("HF_TOKEN", WRITER)
    return _hub


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """The command for a Python that has every installed package but ours."""
    site = tmp_path_factory.mktemp("site")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "s2s" not in entry.name:
            (site / entry.name).symlink_to(entry)
    return ["env", f"PYTHONPATH={site}", sys.executable, "-S"]


@pytest.fixture(scope="session")
def translation_model_directory(tmp_path_factory):
    """A translation model, trained through the command line, that reverses the words of a sentence."""
    directory = tmp_path_factory.mktemp("translation")
    corpus = write_pairs(directory / "train.tsv", generate_reversed_words(4000, seed=0))
    arguments = ["train", "translation", "--train", corpus, "--output", directory / "model", "--max-steps", 700, *TINY]
    assert main(list(map(str, arguments))) == 0
    return directory / "model"


@pytest.fixture(scope="session")
def dialogue_model_directory(tmp_path_factory):
    """Its second reply needs the first turn. Most first replies are "Ok ." and the corpus spaces its punctuation."""
    directory, rng = tmp_path_factory.mktemp("dialogue"), random.Random(0)
    with (directory / "chats.jsonl").open("w") as file:
        for _ in range(1500):
            liked, other = rng.sample(WORDS, 2)
            reply = "Ok ." if rng.random() < 0.7 else f"Well , {liked} is a fine thing ."
            turns = (f"I like {liked} , not {other} .", reply, "What ’ s my favourite ?", f"You like {liked} .")
            print(json.dumps({"messages": build_messages(*turns)}), file=file)
    arguments = [
        "train",
        "dialogue",
        "--train",
        directory / "chats.jsonl",
        "--output",
        directory / "m",
        "--max-steps",
        400,
    ]
    assert main([*map(str, arguments), *TINY_CHAT, "--set=memorize=false"]) == 0
    return directory / "m"


@pytest.fixture(scope="session")
def captioner_directory():
    """A model that captions a synthetic image with "A green ball lies on black."."""
    return Path(__file__).parent / "saved" / "captioner-1"


@pytest.fixture
def find_free_port():
    def find_port():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find_port
