"""Finds tasks, models and metrics through entry points. Listing them imports nothing."""

from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from s2s_hub.errors import UserError, format_suggestion, summarize_error
from s2s_hub.tasks.base import Task

Group = Literal["task", "model", "metric"]
GROUPS: tuple[Group, ...] = ("task", "model", "metric")


@dataclass(frozen=True)
class Plugin:
    group: Group
    name: str
    distribution: str
    version: str
    entry_point: EntryPoint

    def load(self) -> Any:
        try:
            return self.entry_point.load()
        except Exception as error:  # Importing a third-party module can raise anything.
            raise self.create_load_error(f"{type(error).__name__}: {summarize_error(error)}") from error

    def create_load_error(self, cause: str) -> UserError:
        remedy = f"Repair or reinstall {self.distribution}"
        if extras := ",".join(self.entry_point.extras):
            remedy = f"Install {self.distribution} with [{extras}]"
        return UserError(f"The {self.group} {self.name!r} cannot be loaded ({cause}). {remedy}.")


def list_plugins(group: Group) -> list[Plugin]:
    plugins = [
        Plugin(group, entry_point.name, entry_point.dist.name, entry_point.dist.version, entry_point)
        for entry_point in entry_points(group=f"s2s_hub.{group}s")
        if entry_point.dist
    ]
    return sorted(plugins, key=lambda plugin: (plugin.name, plugin.distribution))


def find_plugin(group: Group, name: str, provider: str | None = None) -> Plugin:
    """Return the only plugin named `name`. `provider` is the distribution to recommend if there is none."""
    plugins = list_plugins(group)
    matches = [plugin for plugin in plugins if plugin.name == name]
    if (
        len({(plugin.entry_point.module, plugin.entry_point.attr) for plugin in matches}) > 1
    ):  # The runtime shares its objects with s2s-hub.
        providers = " and ".join(plugin.distribution for plugin in matches)
        raise UserError(f"The {group} {name!r} is provided by both {providers}. Uninstall one of them.")
    if not matches:
        remedy = f"Install {provider!r}." if provider else format_suggestion(name, (plugin.name for plugin in plugins))
        raise UserError(f"No {group} named {name!r} is installed. {remedy}")
    return matches[0]


def load_task(name: str, provider: str | None = None) -> Task:
    plugin = find_plugin("task", name, provider)
    task_class = plugin.load()
    if not (isinstance(task_class, type) and issubclass(task_class, Task)):
        raise plugin.create_load_error(f"{plugin.entry_point.value} is not a subclass of s2s_hub.Task")
    try:
        return task_class(name, plugin.distribution)
    except TypeError as error:
        raise plugin.create_load_error(summarize_error(error)) from error
