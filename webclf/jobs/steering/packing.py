"""Examples, or a model and its wanted label, as the bytes that a store keeps.

They are a zip archive of a description and the pages' bodies, or the model's file.
"""

import io
import json
import tempfile
import zipfile
from pathlib import Path

from webclf.batching import evenly_spaced
from webclf.errors import InputError
from webclf.model.file import load
from webclf.model.matcher import Matcher
from webclf.model.page_model import PageModel
from webclf.page import Page
from webclf.training.examples import Examples

MAX_STORED_EXAMPLES = 200
"""Of wanted pages, and again of unwanted ones. The crawl learns from them dozens of times."""

_DESCRIPTION, _MODEL = "description.json", "model.webclf"


def pack(like: Examples | Matcher) -> bytes:
    """Return bytes that are equal for equal examples."""
    if isinstance(like, Matcher):
        with tempfile.TemporaryDirectory() as folder:
            like.model.save(path := Path(folder, _MODEL))
            members = {_MODEL: path.read_bytes()}
        description: dict[str, object] = {"label": like.model.target.names[like.column]}
    else:
        wanted = evenly_spaced(like.pages[: like.n_wanted], MAX_STORED_EXAMPLES)
        pages = [*wanted, *evenly_spaced(like.pages[like.n_wanted :], MAX_STORED_EXAMPLES)]
        members = {str(number): page.body for number, page in enumerate(pages)}
        fields = [{"url": p.url, "group": p.group, "content_type": p.content_type} for p in pages]
        description = {"label": like.label, "n_wanted": len(wanted), "pages": fields}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {_DESCRIPTION: json.dumps(description).encode(), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return packed.getvalue()


def unpack(packed: bytes) -> Examples | Matcher:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        description = json.loads(archive.read(_DESCRIPTION))
        if "pages" not in description:
            with tempfile.TemporaryDirectory() as folder:
                model = load(archive.extract(_MODEL, folder))
            if not isinstance(model, PageModel):
                raise InputError("The store's model cannot score pages. Name another with --like.")
            return Matcher.of(model, description["label"])
        described = enumerate(description["pages"])
        pages = [Page(archive.read(str(number)), **fields) for number, fields in described]
    n_wanted = description["n_wanted"]
    return Examples.of(pages[:n_wanted], pages[n_wanted:], description["label"])
