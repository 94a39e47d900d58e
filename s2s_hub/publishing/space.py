"""Writes the files of a Space: a static page that runs the model in the browser, or the Gradio demo."""

import shutil
from collections.abc import Sequence
from importlib.metadata import Distribution, distribution, version
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from s2s_hub.errors import UserError
from s2s_hub.exporters.cache import get_cached_export
from s2s_hub.exporters.web import write_web_files
from s2s_hub.exporters.web_modules import find_task_module
from s2s_hub.inference.examples import EXAMPLES_DIRECTORY, read_examples, write_examples
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.publishing.bundle import write_model
from s2s_hub.publishing.card_merging import CARD_NAME, Card, parse_card
from s2s_hub.publishing.model_card import format_data_notice
from s2s_hub.tasks import registry
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.logging import logger
from s2s_hub.utils.sources import iter_source_files

type SpaceSdk = Literal["static", "gradio"]

_GRADIO_TEMPLATE = Path(__file__).with_name("space_template")
_GRADIO_FILES = ("app.py", "requirements.txt")
_STATIC_SUFFIXES = (".html", ".css", ".js")
_SOURCE_SUFFIXES = (".py", ".pyi", ".toml", ".jinja", ".css", ".js", ".json")
_STATIC_CARD = "---\ntags: [s2s-hub]\n---\nA small recurrent model, made with s2s-hub. It runs in your browser."


def select_space_sdk(loaded: LoadedModel, requested: SpaceSdk | None, template: StrPath | None) -> SpaceSdk:
    """A template names its SDK. Otherwise the default is static, for every task that runs in a browser."""
    if requested not in (None, "static", "gradio"):
        raise UserError(f"space_sdk must be 'static' or 'gradio', not {requested!r}.")
    if template is not None:
        sdk: SpaceSdk = (
            "static" if parse_card(_read_template(template, CARD_NAME))[0].get("sdk") == "static" else "gradio"
        )
        if requested not in (None, sdk):
            raise UserError(f"The template {template} is for a {sdk} Space, and --space-sdk is {requested}.")
        return sdk
    if requested == "gradio":
        return "gradio"
    try:
        find_task_module(loaded.task)
    except UserError as error:
        if requested:
            raise
        logger.info("%s The Space uses Gradio.", error)
        return "gradio"
    return "static"


def write_static_space(
    loaded: LoadedModel, directory: Path, examples: Sequence[StrPath], template: StrPath | None, name: str, int8: bool
) -> Card:
    """Write the web export, with the template's pages, styles and scripts over it. Return the Space's card."""
    shutil.copytree(get_cached_export(loaded.directory, int8, is_required=True), directory, dirs_exist_ok=True)
    write_examples(loaded.task.input_kind, examples, directory / EXAMPLES_DIRECTORY)
    entries = read_examples(loaded.task.input_kind, directory / EXAMPLES_DIRECTORY)
    card = _create_card(loaded, _read_template(template, CARD_NAME) if template else _STATIC_CARD, name, sdk="static")
    write_web_files(loaded, directory, int8, str(card.metadata["title"]), examples=entries)
    for path in Path(template).iterdir() if template else ():
        if path.suffix in _STATIC_SUFFIXES:
            shutil.copyfile(path, directory / path.name)
    return card


def write_gradio_space(
    loaded: LoadedModel, directory: Path, examples: Sequence[StrPath], template: StrPath | None, name: str
) -> Card:
    """Write the demo, the model, and the source of the packages that run them. Return the Space's card."""
    template = template or _GRADIO_TEMPLATE
    app, template_requirements = (_read_template(template, file_name) for file_name in _GRADIO_FILES)
    (directory / "app.py").write_text(app, "utf-8")
    write_model(loaded, directory / "model", "model")
    write_examples(loaded.task.input_kind, examples, directory / EXAMPLES_DIRECTORY)

    # A Space installs requirements before it copies its files, so these packages are vendored and put on `sys.path`.
    plugin = registry.find_plugin("model", loaded.model.config.model_type)
    vendored_names = set(map(canonicalize_name, ("s2s-hub", loaded.task.distribution, plugin.distribution)))
    requirements = set(loaded.task.requirements(loaded.model))
    for installed in map(distribution, vendored_names):
        _copy_distribution(installed, directory / "packages")
        requirements |= {
            str(requirement)
            for requirement in map(Requirement, installed.requires or ())
            if canonicalize_name(requirement.name) not in {*vendored_names, "gradio"}
            and "extra" not in str(requirement.marker)
        }
    lines = [*template_requirements.splitlines(), *sorted(requirements)]
    (directory / "requirements.txt").write_text("\n".join(lines) + "\n", "utf-8")
    return _create_card(loaded, _read_template(template, CARD_NAME), name, sdk="gradio", sdk_version=version("gradio"))


def _create_card(loaded: LoadedModel, template_text: str, name: str, **sdk_metadata: str) -> Card:
    metadata, text = parse_card(template_text)
    return Card(
        {"title": name} | metadata | sdk_metadata, {"summary": text.strip(), "data": format_data_notice(loaded)}
    )


def _read_template(template: StrPath, file_name: str) -> str:
    if not (path := Path(template, file_name)).is_file():
        raise UserError(
            f"The template {template} has no {file_name}. It needs {CARD_NAME} and, unless that has `sdk: static`, "
            f"{' and '.join(_GRADIO_FILES)}."
        )
    return path.read_text("utf-8-sig")


def _copy_distribution(installed: Distribution, site_directory: Path) -> None:
    """Copy a distribution in pip's layout, with only the metadata that entry point discovery needs."""
    name = installed.name.replace("-", "_")
    (metadata := site_directory / f"{name}-{installed.version}.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {installed.name}\nVersion: {installed.version}\n")
    (metadata / "entry_points.txt").write_text(installed.read_text("entry_points.txt") or "")
    for package in {entry_point.module.partition(".")[0] for entry_point in installed.entry_points}:
        if not (sources := list(iter_source_files(package, _SOURCE_SUFFIXES))):
            raise UserError(f"The source of {package} cannot be found. Reinstall {installed.name}.")
        for path, relative_path in sources:
            (site_directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, site_directory / relative_path)
