"""The HTML templates. Everything that goes into them is escaped."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from webclf.wording import METRICS, format_score

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["base64"] = lambda image: b64encode(image).decode()
_templates.filters["thousands"] = "{:,}".format
_templates.globals.update(metrics=METRICS, format_score=format_score)


def render_template(name: str, **values: Any) -> str:
    return _templates.get_template(name).render(values)
