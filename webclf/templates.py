"""Rendering the HTML templates. Everything that goes into them is escaped."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from webclf.wording import METRICS, format_score

_environment = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters["base64"] = lambda image: b64encode(image).decode()
_environment.filters["thousands"] = "{:,}".format
_environment.globals.update(metrics=METRICS, format_score=format_score)


def render_template(name: str, **values: Any) -> str:
    """Render a template, named by its path in the package, such as `sweeps/report.html.jinja`."""
    return _environment.get_template(name).render(values)
