"""A tokenizer with separate source and target vocabularies."""

import os
from typing import Any

from tokenizers import Tokenizer
from transformers import BatchEncoding, TokenizersBackend

from .hub_mixin import PrivateByDefault

SOURCE_FILE = "source_tokenizer.json"
BOS, PAD, EOS = SPECIAL_TOKENS = ("<s>", "<pad>", "</s>")  # Stock beam search treats `pad_token_id=0` as unset.
SPECIAL_TOKEN_KWARGS = {"bos_token": BOS, "pad_token": PAD, "eos_token": EOS, "split_special_tokens": True}
_ENCODING_OPTIONS = ("padding", "truncation", "max_length", "return_tensors")


def _create_ambiguity_error(method_name: str) -> ValueError:
    return ValueError(
        "This tokenizer has separate source and target vocabularies. "
        f"Call tokenizer.source.{method_name} or tokenizer.target.{method_name}."
    )


class PairTokenizer(PrivateByDefault, TokenizersBackend):
    """Encodes `text` as a source and `text_target` as a target, and decodes targets.

    The object itself is the target tokenizer, so `len()` and token lookups match the model's
    outputs. `source` is the source tokenizer, a stock `TokenizersBackend`. Calls do not switch a mode.
    """

    vocab_files_names = {"tokenizer_file": "tokenizer.json", "source_tokenizer_file": SOURCE_FILE}  # noqa: RUF012
    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012

    def __init__(
        self, source_tokenizer_file: str | None = None, source_tokenizer_object: Tokenizer | None = None, **kwargs: Any
    ) -> None:
        if source_tokenizer_file is None and source_tokenizer_object is None:
            raise OSError(f"{kwargs.get('name_or_path', 'The tokenizer')} lacks {SOURCE_FILE}.")
        super().__init__(**SPECIAL_TOKEN_KWARGS | kwargs)
        self.source = TokenizersBackend(
            tokenizer_file=source_tokenizer_file,
            tokenizer_object=source_tokenizer_object,
            model_input_names=self.model_input_names,
            **SPECIAL_TOKEN_KWARGS,
        )

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> dict[str, Any]:
        # The inherited method rebuilds the vocabulary and drops the normalizer.
        return kwargs

    def __call__(
        self, text: Any = None, text_pair: Any = None, text_target: Any = None, **kwargs: Any
    ) -> BatchEncoding:
        if text is None:
            return super().__call__(text_target=text_target, **kwargs)
        target_kwargs = {key: kwargs.pop(key) for key in ("max_target_length", "text_pair_target") if key in kwargs}
        encoding = self._get_source_tokenizer()(text, text_pair, **kwargs)
        if text_target is not None:
            encoding["labels"] = super().__call__(text_target=text_target, **kwargs, **target_kwargs)["input_ids"]
        return encoding

    def apply_chat_template(
        self, conversation: Any, *args: Any, tokenize: bool = True, return_dict: bool = True, **kwargs: Any
    ) -> Any:
        # The inherited method expects the end token in the template, where it would be encoded as text.
        options = {key: kwargs.pop(key) for key in _ENCODING_OPTIONS if key in kwargs}
        options |= kwargs.pop("tokenizer_kwargs", None) or {}
        text = super().apply_chat_template(conversation, *args, tokenize=False, **kwargs)
        if not tokenize:
            return text
        encoding = self(text, **options)
        return encoding if return_dict else encoding["input_ids"]

    def encode(self, *args: Any, **kwargs: Any) -> list[int]:
        return self._get_source_tokenizer().encode(*args, **kwargs)

    def tokenize(self, *args: Any, **kwargs: Any) -> list[str]:
        return self._get_source_tokenizer().tokenize(*args, **kwargs)

    @property
    def target(self) -> TokenizersBackend:
        """The target side as a stock tokenizer, which shares this object's vocabulary."""
        target = TokenizersBackend(tokenizer_object=self.backend_tokenizer, **SPECIAL_TOKEN_KWARGS)
        target._tokenizer = self.backend_tokenizer  # The constructor makes a copy.
        return target

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """Raises `ValueError` if the result depends on whether `ids` are from a source or from a target."""
        tokens = super().convert_ids_to_tokens(ids, skip_special_tokens)
        if hasattr(self, "source") and tokens != self.source.convert_ids_to_tokens(ids, skip_special_tokens):
            raise _create_ambiguity_error("convert_ids_to_tokens")
        return tokens

    def add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        """Add the tokens to both sides of a shared vocabulary. Raises `ValueError` if the vocabularies are separate."""
        if hasattr(self, "source"):  # The base constructor restores the added tokens before `source` is set.
            if self.get_vocab() == self.source.get_vocab():
                self.source.add_tokens(new_tokens, special_tokens)
            elif not special_tokens:
                raise _create_ambiguity_error("add_tokens")
        return super().add_tokens(new_tokens, special_tokens)

    def _get_source_tokenizer(self) -> TokenizersBackend:
        for setting in ("padding_side", "truncation_side", "model_max_length"):  # Users set these on `self`.
            setattr(self.source, setting, getattr(self, setting))
        return self.source

    def _save_pretrained(
        self, save_directory: str, file_names: tuple[str, ...], filename_prefix: str | None = None, **kwargs: Any
    ) -> tuple[str, ...]:
        path = os.path.join(save_directory, f"{filename_prefix}-{SOURCE_FILE}" if filename_prefix else SOURCE_FILE)
        for backend in (self.source.backend_tokenizer, self.backend_tokenizer):
            backend.no_padding()  # A backend keeps the last call's options, which are not part of the tokenizer.
            backend.no_truncation()
        self.source.backend_tokenizer.save(path)
        return super()._save_pretrained(save_directory, (*file_names, path), filename_prefix=filename_prefix, **kwargs)
