"""Uploads a directory to a Hub repository in one commit, with no wider visibility than requested."""

import tempfile
from fnmatch import fnmatch
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id
from tqdm.auto import tqdm

from s2s_hub.errors import UserError
from s2s_hub.persistence.hub import LOGIN_HINT, wrap_hub_errors
from s2s_hub.persistence.layout import CONFIG_NAME
from s2s_hub.persistence.loading import read_config
from s2s_hub.persistence.manifest import MANIFEST_NAME, find_written_files, format_manifest
from s2s_hub.publishing.card_merging import CARD_NAME
from s2s_hub.utils.formatting import format_count, quote_text
from s2s_hub.utils.logging import logger

_UNLISTED_SPACE_PATTERNS = ("app.py", "requirements.txt", "model/*", "examples/*", "packages/*")
_STATIC_PLACEHOLDER_PATHS = frozenset({"index.html", "style.css"})
"""The Hub creates these in a new static Space."""


def write_manifest(directory: Path) -> None:
    """List the paths of this push, which the next push may replace or delete."""
    (directory / MANIFEST_NAME).write_text(format_manifest(_list_files(directory)), "utf-8")


class HubRepository:
    """The target of a push. Only `upload` modifies it."""

    def __init__(self, repo_id: str, public: bool, space: bool) -> None:
        with wrap_hub_errors(repo_id):
            validate_repo_id(repo_id)
        self.api, self.repo_id, self.public = HfApi(), repo_id, public
        self.repo_type = "space" if space else "model"
        self.card_text: str | None = None
        self._is_public, self._remote_paths, self._generated_paths = public, set[str](), set[str]()

    def connect(self) -> None:
        """Check the token, the visibility and the content, and read the existing card."""
        if not get_token():
            raise UserError(f"Pushing needs a token with write access. {LOGIN_HINT}.")
        with wrap_hub_errors(self.repo_id):
            if "/" not in self.repo_id:
                self.repo_id = f"{self.api.whoami()['name']}/{self.repo_id}"
            try:
                self._read_remote_state()
            except RepositoryNotFoundError:
                return
            self.card_text = self._read_remote_file(CARD_NAME)

    def log_changes(self, directory: Path) -> None:
        logger.info("The files for %s, which is to be %s:", self.repo_id, "public" if self.public else "private")
        for entry in sorted(directory.iterdir()):
            files = [path for path in entry.rglob("*") if path.is_file()] if entry.is_dir() else [entry]
            size = tqdm.format_sizeof(sum(path.stat().st_size for path in files), "B")
            name = f"{entry.name}/ ({format_count(len(files), 'file')})" if entry.is_dir() else entry.name
            logger.info("  %8s  %s", size, name)
        for path in sorted(self._generated_paths - _list_files(directory).keys()):
            logger.info("  %8s  %s", "deleted", path)

    def upload(self, directory: Path, space_sdk: str | None) -> str:
        files = _list_files(directory)
        with wrap_hub_errors(self.repo_id):
            url = self._create(space_sdk)
            self._read_remote_state()  # An organization's policy may have overridden the requested visibility.
            foreign_paths = self._remote_paths - self._generated_paths - {".gitattributes", CARD_NAME}
            if conflicts := foreign_paths & files.keys():
                raise UserError(
                    f"{self.repo_id} holds {quote_text(min(conflicts))}, which s2s-hub did not write and would "
                    "replace. Remove it, or push to a new repository."
                )
            becomes_public = self.public and not self._is_public
            if becomes_public and foreign_paths:
                raise UserError(
                    f"{self.repo_id} is private and holds other files, such as {quote_text(min(foreign_paths))}. "
                    "Make it public in its settings if they may be seen, or push to a new repository."
                )
            operations: list[CommitOperation] = [
                *map(CommitOperationDelete, sorted(self._generated_paths - files.keys())),
                *(CommitOperationAdd(path, local_path) for path, local_path in files.items()),
            ]
            # Not `upload_folder`, which splits an upload through Xet into several commits.
            self.api.create_commit(
                self.repo_id, operations, commit_message="Upload with s2s-hub", repo_type=self.repo_type
            )
            if becomes_public:
                self.api.update_repo_settings(self.repo_id, private=False, repo_type=self.repo_type)
        return url

    def _create(self, space_sdk: str | None) -> str:
        try:
            url = self.api.create_repo(
                self.repo_id, private=not self.public, repo_type=self.repo_type, space_sdk=space_sdk, exist_ok=True
            )
        except HfHubHTTPError as error:
            if space_sdk == "gradio" and error.response.status_code == HTTPStatus.PAYMENT_REQUIRED:
                raise UserError(
                    "A Gradio Space needs a paid Hugging Face plan (HTTP 402). A static Space is free: pass "
                    "--space-sdk static, without a Gradio --template."
                ) from error
            raise
        return str(url)

    def _read_remote_state(self) -> None:
        info = self.api.repo_info(self.repo_id, repo_type=self.repo_type)
        # A protected Space has private files, but anyone can use its app and download what the app loads.
        visibility = getattr(info, "visibility", None) or ("private" if info.private else "public")
        if visibility != "private" and not self.public:
            state = "public" if visibility == "public" else "protected, which makes its app public"
            raise UserError(f"{self.repo_id} is {state}. Pass --public if everyone may see this model.")
        self._is_public = visibility == "public"
        self._remote_paths = {file.rfilename for file in getattr(info, "siblings", None) or ()}
        self._generated_paths = self._remote_paths & self._find_generated_paths()

    def _find_generated_paths(self) -> set[str]:
        """Return the paths that an earlier push wrote. Raise if the repository holds another model or app."""
        if self.repo_type == "model" and CONFIG_NAME in self._remote_paths and not self._has_own_config():
            raise self._create_foreign_content_error()
        if self.repo_type == "model" or MANIFEST_NAME in self._remote_paths:
            return {MANIFEST_NAME, *find_written_files(self._read_remote_file)}
        if f"model/{CONFIG_NAME}" in self._remote_paths:
            return {path for path in self._remote_paths for glob in _UNLISTED_SPACE_PATTERNS if fnmatch(path, glob)}
        if "Welcome to your static Space" in (self._read_remote_file("index.html") or ""):
            return set(_STATIC_PLACEHOLDER_PATHS)
        if self._remote_paths & {"app.py", "index.html", "Dockerfile"}:
            raise self._create_foreign_content_error()
        return set()

    def _has_own_config(self) -> bool:
        try:
            return bool(read_config(Path(self.api.hf_hub_download(self.repo_id, CONFIG_NAME)), self.repo_id))
        except UserError:
            return False

    def _read_remote_file(self, path: str) -> str | None:
        if path not in self._remote_paths:
            return None
        with tempfile.TemporaryDirectory() as cache:  # A cached copy could be older than the user's last edit.
            local_path = self.api.hf_hub_download(self.repo_id, path, repo_type=self.repo_type, cache_dir=cache)
            return Path(local_path).read_text("utf-8", errors="replace")

    def _create_foreign_content_error(self) -> UserError:
        return UserError(f"{self.repo_id} holds a {self.repo_type} that is not from s2s-hub. Choose another name.")


def _list_files(directory: Path) -> dict[str, Path]:
    return {path.relative_to(directory).as_posix(): path for path in sorted(directory.rglob("*")) if path.is_file()}
