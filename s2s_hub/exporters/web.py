"""Adds to an export the files that run it in a browser: the page, the libraries and the manifest."""

import base64
import hashlib
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from s2s_hub.backends.onnx_runtime import GRAPH_NAME, find_unsupported_option
from s2s_hub.errors import UserError
from s2s_hub.exporters.web_modules import SITE_DIRECTORY, find_task_module, write_task_modules
from s2s_hub.persistence.layout import SUMMARY_NAME
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.tasks.types import Kind, StrPath
from s2s_hub.utils.filesystem import read_json, write_json
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from s2s_hub.exporters import web_graphs
else:
    web_graphs = lazy_import("s2s_hub.exporters.web_graphs")

_LIBRARIES_FILE = Path(__file__).with_name("web_libraries.json")
_CDN_URL = "https://cdn.jsdelivr.net/npm/{package}@{version}/{path}"


def write_web_files(
    loaded: LoadedModel,
    directory: Path,
    int8: bool,
    title: str,
    node_modules: StrPath | None = None,
    examples: Sequence[Any] = (),
) -> None:
    """`directory` holds the export of `loaded`. `examples` are texts, or the paths of images inside `directory`."""
    task, task_module = loaded.task, find_task_module(loaded.task)
    if option := find_unsupported_option(read_json(directory / "generation_config.json") or {}, {}):
        raise UserError(f"This model has no web export: its generation config sets {option}, which the graph lacks.")
    web_graphs.write_web_graphs(loaded, directory, int8)
    manifest = {
        "module": f"modules/{task_module.as_posix()}",
        "has_exact_outputs": getattr(task, "has_exact_outputs", False),
        "files": {path.name: path.stat().st_size for path in sorted(directory.iterdir()) if path.is_file()},
        "libraries": _write_libraries(directory, node_modules),
    }
    write_json(directory / "web.json", manifest)
    shutil.copytree(SITE_DIRECTORY, directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
    write_task_modules(task, directory / "modules")

    is_image = task.input_kind == Kind.IMAGE
    summary = read_json(loaded.directory / SUMMARY_NAME) or {}
    environment = Environment(
        loader=PackageLoader(__package__ or "", "."), undefined=StrictUndefined, autoescape=True, trim_blocks=True
    )
    page = environment.get_template("web_page.jinja").render(
        title=title,
        task=task,
        architecture=task.describe(loaded.model),
        parameter_count=loaded.model.num_parameters(),
        model_bytes=(directory / GRAPH_NAME).stat().st_size,
        int8=int8,
        columns=getattr(loaded.model.config, "column_names", None),
        summary=summary,
        score_source="training" if is_scored_on_training_rows(summary) else "held-out",
        stored_data=task.describe_stored_data(loaded.model),
        examples=[Path(path).relative_to(directory).as_posix() for path in examples] if is_image else examples,
        view={Kind.CONVERSATION: "chat", Kind.IMAGE: "photo"}.get(task.input_kind, "text"),
    )
    (directory / "index.html").write_text(page, "utf-8")


def is_scored_on_training_rows(summary: Mapping[str, Any]) -> bool:
    """`summary` is the content of training.json, in which an earlier release has only the recipe key."""
    return bool(summary.get("scored_on_training_rows", summary.get("recipe", {}).get("memorize")))


def _write_libraries(directory: Path, node_modules: StrPath | None) -> dict[str, dict[str, Any]]:
    """Return the URL, integrity hash and size of each library. With `node_modules`, copy it into `vendor/`."""
    libraries = {}
    for name, library in read_json(_LIBRARIES_FILE).items():
        url = _CDN_URL.format_map(library)
        if node_modules is not None:
            source = Path(node_modules, library["package"], library["path"])
            if not source.is_file() or compute_integrity(source) != library["integrity"]:
                requirement = "{package}@{version}".format_map(library)
                raise UserError(
                    f"{node_modules} lacks {requirement}. Run `npm install {requirement}`, and give --web-assets the "
                    "node_modules directory that it creates."
                )
            url = f"vendor/{source.name}"
            (directory / "vendor").mkdir(exist_ok=True)
            shutil.copyfile(source, directory / url)
        libraries[name] = {"url": url, "integrity": library["integrity"], "bytes": library["bytes"]}
    return libraries


def compute_integrity(path: Path) -> str:
    """Return the file's Subresource Integrity value."""
    return "sha384-" + base64.b64encode(hashlib.sha384(path.read_bytes()).digest()).decode()
