"""The tokenizer of an export, which needs `tokenizers` but not transformers."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from jinja2 import Template, sandbox
else:
    sandbox = lazy_import("jinja2.sandbox")


class ExportedTokenizer:
    """The subset of `PairTokenizer` that inference uses. It is the target side, and `source` is the other."""

    def __init__(
        self, directory: Path, file_name: str = "tokenizer.json", source: ExportedTokenizer | None = None
    ) -> None:
        self.directory, self.source = directory, source
        self.backend_tokenizer = Tokenizer.from_file(str(directory / file_name))
        self.backend_tokenizer.encode_special_tokens = True  # A typed </s> is text. The file does not record this.
        self.pad_token_id, self.eos_token_id = map(self.backend_tokenizer.token_to_id, ("<pad>", "</s>"))

    def __len__(self) -> int:
        return int(self.backend_tokenizer.get_vocab_size())

    def get_vocab(self) -> dict[str, int]:
        return dict(self.backend_tokenizer.get_vocab())

    def apply_chat_template(self, conversations: Sequence[Any], tokenize: bool) -> list[str]:
        assert not tokenize
        return [self._chat_template.render(messages=messages) for messages in conversations]

    @cached_property
    def _chat_template(self) -> Template:
        environment = sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        return environment.from_string((self.directory / "chat_template.jinja").read_text("utf-8"))
