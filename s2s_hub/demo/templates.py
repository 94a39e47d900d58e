"""The Jinja macros of the demo. Gradio does not sanitize HTML, so all of it comes from these autoescaping templates."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_environment = Environment(
    loader=PackageLoader(__package__ or "", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
macros: Any = _environment.get_template("components.jinja").module
training_macros: Any = _environment.get_template("training.jinja").module
