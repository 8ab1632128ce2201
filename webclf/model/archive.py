"""The container of a model file: a zip of one JSON document and plain `.npy` arrays.

A model may come from a stranger. Nothing in it is run, and no size that it claims is trusted.
"""

import json
import math
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.files import open_output

FORMAT = "webclf model"
VERSION = 2

MAX_BYTES = 2 * 2**30
MAX_JSON_BYTES = 16 * 2**20
MAX_MEMBERS = 64
MAX_EXPANSION = 100
"""Models are saved uncompressed, to load quickly. One zipped again may expand this much."""

_DOCUMENT = "model.json"
_FAULTS = (
    ValueError, TypeError, EOFError, OverflowError, RuntimeError, SyntaxError,
    tokenize.TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip

Arrays = dict[str, NDArray[Any]]


def write_archive(path: str | os.PathLike[str], document: dict[str, Any], arrays: Arrays) -> None:
    """Write the file whole or not at all. The same model always gives the same bytes."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, indent=1)
    with open_output(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
        _check_sizes(path, archive.infolist())


def read_archive(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Arrays]:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder, not a webclf model.")
    with open(path, "rb") as file:
        _check_start(path, file.read(16))
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_members(path, archive)
        except InputError:
            raise
        except (*_FAULTS, OSError) as error:  # A damaged offset makes a seek fail.
            raise InputError(f"{path} is damaged or cut short ({error}).") from None


def _check_start(path: object, start: bytes) -> None:
    if start.startswith(b"PK"):
        return
    if not start:
        cause = "it is empty"
    elif start.startswith(b"\x80"):
        cause = "it looks like a pickle, which could run code and is never opened"
    elif start.startswith(b"SQLite"):
        cause = "it is a database"
    else:
        cause = "it is not a zip file"
    raise InputError(f"{path} is not a webclf model: {cause}. `webclf train` makes one.")


def _check_sizes(path: object, members: list[zipfile.ZipInfo]) -> None:
    expanded = sum(member.file_size for member in members)
    if expanded > MAX_BYTES:
        raise InputError(f"{path} holds {expanded:,} bytes; a model's limit is {MAX_BYTES:,}.")
    if any(m.filename == _DOCUMENT and m.file_size > MAX_JSON_BYTES for m in members):
        raise InputError(f"{path} has a {_DOCUMENT} over the limit of {MAX_JSON_BYTES:,} bytes.")


def _read_members(
    path: str | os.PathLike[str], archive: zipfile.ZipFile
) -> tuple[dict[str, Any], Arrays]:
    members = archive.infolist()
    if _DOCUMENT not in archive.namelist() or len(members) > MAX_MEMBERS:
        raise InputError(f"{path} is not a webclf model: it is a zip file of something else.")
    _check_sizes(path, members)
    expanded = sum(member.file_size for member in members)
    if expanded > max(MAX_JSON_BYTES, MAX_EXPANSION * os.path.getsize(path)):
        raise InputError(
            f"{path} expands to more than the limit of {MAX_EXPANSION} times its size."
        )
    # zipfile expands the other methods without a bound, whatever size is declared.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise ValueError("a member is compressed by a method other than deflate")

    with archive.open(_DOCUMENT) as stream:
        document = json.loads(stream.read(MAX_JSON_BYTES))
    _check_version(path, document)
    arrays = {}
    for member in members:
        if member.filename.endswith(".npy"):
            with archive.open(member) as stream:
                arrays[member.filename.removesuffix(".npy")] = _read_array(path, member, stream)
        elif member.filename != _DOCUMENT:
            raise InputError(
                f"{path} holds {member.filename!r}. A model holds only JSON and arrays, "
                "never a pickle or other code."
            )
    return document, arrays


def _check_version(path: object, document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a webclf model: its {_DOCUMENT} is something else.")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise ValueError("it has no version number")
    if version > VERSION:
        raise InputError(
            f"{path} is from a newer webclf (format {version}; this one reads up to {VERSION}). "
            "Upgrade webclf."
        )


def _read_array(path: object, member: zipfile.ZipInfo, stream: IO[bytes]) -> NDArray[Any]:
    pickled = InputError(
        f"{path} holds a pickle ({member.filename!r}), which could run code and is never opened."
    )
    if stream.read(1) == b"\x80":
        raise pickled
    stream.seek(0)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{member.filename!r} is not in version 1.0 of the .npy format")
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.hasobject:
        raise pickled
    # NumPy would allocate whatever the header asks for.
    size = math.prod(shape) * dtype.itemsize
    if dtype.kind not in "biuf" or size != member.file_size - stream.tell():
        raise ValueError(f"{member.filename!r} is not the array of numbers that it claims to be")
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    return np.ascontiguousarray(array, dtype.newbyteorder("="))
