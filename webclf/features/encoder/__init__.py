"""Embedding pages and texts with a pretrained encoder. Running one needs the extra `[encoder]`."""

from importlib.util import find_spec
from os import PathLike, fspath
from typing import TYPE_CHECKING

from webclf.errors import InputError

if TYPE_CHECKING:
    from webclf.features.encoder.embedding import Encoder

_EXTRA = ("huggingface_hub", "onnx", "onnxruntime", "platformdirs", "safetensors", "tokenizers")


def load_encoder(name: str | PathLike[str], n_jobs: int | None = None) -> "Encoder":
    """Return the encoder `english` or `multilingual`, or the one of a hub name or a folder.

    It is downloaded if need be, and tried out, so call this before any long work.
    """
    if missing := [module for module in _EXTRA if not find_spec(module)]:
        raise InputError(
            f"An encoder needs {missing[0]}, which is not installed. Install webclf's extra "
            "[encoder]: in webclf's folder, run `pip install '.[encoder]'`."
        )
    from webclf.features.encoder.embedding import Encoder

    return Encoder(fspath(name), n_jobs)
