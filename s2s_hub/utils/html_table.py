"""Renders results as HTML tables, for `_repr_html_` in notebooks."""

from collections.abc import Iterable, Sequence
from html import escape


def render_html_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    """The first cell of each row is its heading. Values are escaped, and `None` gives an empty cell."""
    lines = ["".join(_render_cell("th", name) for name in header)] if header else []
    lines += [_render_cell("th", row[0]) + "".join(_render_cell("td", cell) for cell in row[1:]) for row in rows]
    # The two classes stop MathJax from typesetting text between dollar signs.
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def _render_cell(tag: str, value: object) -> str:
    text = "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
    return f'<{tag} style="text-align:left;white-space:pre-wrap">{escape(text)}</{tag}>'
