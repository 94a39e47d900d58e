"""A mixin that makes Hub repositories private by default."""

import os
from typing import Any

from huggingface_hub import HfApi


class PrivateByDefault:
    """It precedes the transformers base class. Only `private=False` creates a public repository, or writes to one."""

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        _ensure_private_repository(repo_id, options)
        return super().push_to_hub(repo_id, **options)  # type: ignore[misc]

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **options: Any) -> Any:
        if options.get("push_to_hub"):
            _ensure_private_repository(
                options.setdefault("repo_id", os.path.basename(os.path.abspath(save_directory))), options
            )
        return super().save_pretrained(os.fspath(save_directory), *args, **options)  # type: ignore[misc]


def _ensure_private_repository(repo_id: str, options: dict[str, Any]) -> None:
    if options.get("private") is not False:
        api = HfApi(token=options.get("token"))
        if not api.repo_info(api.create_repo(repo_id, private=True, exist_ok=True).repo_id).private:
            raise ValueError(f"{repo_id} is public. Pass private=False if everyone may see this model.")
