"""The manifest, which lists the files that s2s-hub wrote into a directory. No other file is replaced or removed."""

import json
import re
from collections.abc import Callable, Iterable

from s2s_hub.persistence.layout import CONFIG_NAME, EXPORT_PRECISION_KEY, HISTORY_NAME, SUMMARY_NAME

MANIFEST_NAME = ".s2s-hub.files"

_CONFIG_NAMES = (CONFIG_NAME, "tokenizer_config.json", "processor_config.json", "series_config.json")
_COMMON_NAMES = {*_CONFIG_NAMES, "generation_config.json", "tokenizer.json", "source_tokenizer.json"}
_COMMON_NAMES |= {"chat_template.jinja"}
_TRAINED_NAMES = {"model.safetensors", SUMMARY_NAME, HISTORY_NAME, "loss.png"}
_TRAINED_NAMES |= {"local/valid.jsonl", "local/samples.jsonl", "local/request.json"}
_AUTO_MAP = re.compile(r'"auto_map":\s*\{[^}]*')
_MODULE_REFERENCE = re.compile(r'"(\w+)\.\w+"')
_RELATIVE_IMPORT = re.compile(r"^from \.(\w+) import", re.MULTILINE)


def format_manifest(names: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in sorted(names))


def find_written_files(read_text: Callable[[str], str | None]) -> set[str]:
    """Return the relative paths that belong to s2s-hub. `read_text` returns a file's text, or `None` if it is absent.

    A model without a manifest, as `save_pretrained` writes it, owns the standard file names and its own modules.
    """
    if (manifest := read_text(MANIFEST_NAME)) is not None:
        return set(filter(None, manifest.splitlines()))
    try:
        config = json.loads(read_text(CONFIG_NAME) or "{}")
    except ValueError:
        return set()
    if not isinstance(config, dict) or not {"task", "model_type"} <= config.keys():
        return set()
    if EXPORT_PRECISION_KEY in config:
        return _COMMON_NAMES | {"model.onnx"}
    names = _COMMON_NAMES | _TRAINED_NAMES
    auto_maps = "".join(text for name in _CONFIG_NAMES for text in _AUTO_MAP.findall(read_text(name) or ""))
    modules = _MODULE_REFERENCE.findall(auto_maps)
    while modules:
        if (name := f"{modules.pop()}.py") not in names:
            names.add(name)
            modules += _RELATIVE_IMPORT.findall(read_text(name) or "")
    return names
