"""`push()`: uploads a model or a Space to the Hub."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.exporters.cache import get_cached_export
from s2s_hub.persistence.layout import EXPORT_DIRECTORY
from s2s_hub.persistence.loading import LoadedModel, load_model
from s2s_hub.persistence.output_directory import commit_staged_files, lock_output_directory
from s2s_hub.publishing.bundle import write_model
from s2s_hub.publishing.card_merging import CARD_NAME, render_card
from s2s_hub.publishing.repository import HubRepository, write_manifest
from s2s_hub.publishing.space import SpaceSdk, select_space_sdk, write_gradio_space, write_static_space
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.logging import logger


def push(
    model: StrPath,
    repo_id: str,
    *,
    public: bool = False,
    space: bool = False,
    space_sdk: SpaceSdk | None = None,
    examples: Sequence[StrPath] = (),
    template: StrPath | None = None,
    int8: bool = False,
    dry_run: StrPath | None = None,
) -> str:
    """Upload `model` to the Hub in one commit, and return its URL. The arguments are those of `s2s-hub push`.

    With `dry_run`, write the files into that directory instead, and return its path.
    """
    if not space and (examples or template or space_sdk):
        raise UserError("--example, --template and --space-sdk go with --space.")
    if dry_run is not None and Path(dry_run).exists() and (Path(dry_run).is_file() or any(Path(dry_run).iterdir())):
        raise UserError(f"{dry_run} is not an empty directory. Give --dry-run a new one.")
    repository = HubRepository(repo_id, public, space)
    try:
        repository.connect()
    except UserError as error:
        if dry_run is None:
            raise
        logger.warning("A real push would fail: %s", error)
    loaded = load_model(model)
    sdk = select_space_sdk(loaded, space_sdk, template) if space else None
    if int8 and sdk == "gradio":
        raise UserError("A Gradio Space runs the full-precision model. Leave out --int8.")

    def write_files(directory: Path) -> None:
        with wrap_errors(f"The files for {repository.repo_id} cannot be written", OSError):
            if sdk is None:
                _copy_export(loaded, directory / EXPORT_DIRECTORY, int8)
                write_model(loaded, directory, repository.repo_id, repository.card_text)
            else:
                name = repository.repo_id.rpartition("/")[2]
                if sdk == "static":
                    card = write_static_space(loaded, directory, examples, template, name, int8)
                else:
                    card = write_gradio_space(loaded, directory, examples, template, name)
                (directory / CARD_NAME).write_text(render_card(card, repository.card_text), "utf-8")
            write_manifest(directory)
        repository.log_changes(directory)

    if dry_run is not None:
        with lock_output_directory(Path(dry_run), overwrite=False) as staging_directory:
            write_files(staging_directory)
            commit_staged_files(staging_directory, Path(dry_run))
        return str(dry_run)
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_files(Path(temporary_directory))
        return repository.upload(Path(temporary_directory), sdk)


def _copy_export(loaded: LoadedModel, destination: Path, int8: bool) -> None:
    try:
        shutil.copytree(get_cached_export(loaded.directory, int8, is_required=True), destination)
    except UserError as error:
        if int8:
            raise
        logger.info("No ONNX graph is sent. %s", error)
