"""A model's folder, run as sentence-transformers runs it: prompt, tokens, network and pooling."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer, Truncation

from webclf.features.encoder.networks import FAMILIES, Bert, Exported

MAX_TOKENS = 256

SETTINGS = [
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "?_*/config.json",
    "?_Dense/model.safetensors",
]

# Raise this when the same files come to give other vectors, so that the cached ones go unused.
_REVISION = 1

# Each pooling by its name and its older setting. Its length does not matter: rows are normalised.
_POOLINGS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("cls", "cls_token"): lambda states: states[0],
    ("max", "max_tokens"): lambda states: states.max(axis=0),
    ("mean", "mean_tokens"): lambda states: states.mean(axis=0),
    ("lasttoken", "lasttoken"): lambda states: states[-1],
}
_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {"Tanh": np.tanh, "Identity": np.asarray}


def weight_files(folder: Path) -> list[list[str]]:
    """Return the sets of files that could hold a model's weights, best first."""
    config = _read_settings(folder / "config.json")
    exported = [[path, f"{path}_data"] for path in ("onnx/model.onnx", "model.onnx")]
    return [["model.safetensors"], *exported] if Bert.can_run(config) else exported


class Pipeline:
    """Embeds one text at a time, so that no vector depends on a batch or its padding."""

    def __init__(self, folder: Path, name: str) -> None:
        for needed in ("config.json", "tokenizer.json"):
            if not (folder / needed).is_file():
                raise ValueError(f"it has no {needed}")
        config = _read_settings(folder / "config.json")
        weights = next((f for f in weight_files(folder) if (folder / f[0]).is_file()), None)
        if not weights:
            raise ValueError(
                f"it has neither onnx/model.onnx nor a model.safetensors of the types "
                f"{', '.join(FAMILIES)} (its type is {config.get('model_type')})"
            )
        path = folder / weights[0]
        self._network = Exported(path) if path.suffix == ".onnx" else Bert(path, config)
        self._steps = _read_steps(folder)
        self._prompt = _read_prompt(folder, f"{name} {config.get('_name_or_path')}")
        own = _read_settings(folder / "sentence_bert_config.json")
        self._lower_case = own.get("do_lower_case", False)
        self._tokenizer = _read_tokenizer(folder, own.get("max_seq_length"))
        digest = hashlib.sha256(repr((_REVISION, MAX_TOKENS, self._prompt)).encode())
        for pattern in [*SETTINGS, *weights]:
            for path in sorted(folder.glob(pattern)):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        self.digest = digest.digest()
        """Equal for pipelines that give equal vectors, wherever their files are."""

    def embed(self, text: str) -> NDArray[np.float32]:
        """Return the text's vector, of length 1."""
        text = self._prompt + text
        tokens = self._tokenizer.encode(text.lower() if self._lower_case else text).ids
        values = self._network.run(np.array(tokens, np.int64))
        for step in self._steps:
            values = step(values)
        if not np.isfinite(values).all():
            raise ValueError("its weights give no finite vector")
        return values / (np.linalg.norm(values) or 1)


def _read_settings(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _read_tokenizer(folder: Path, max_tokens: int | None) -> Any:
    """Return a tokenizer that never pads, and keeps no more tokens than the model was made for."""
    limits = [
        max_tokens or _read_settings(folder / "tokenizer_config.json").get("model_max_length"),
        _read_settings(folder / "config.json").get("max_position_embeddings"),
        MAX_TOKENS,
    ]
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
    tokenizer.padding, tokenizer.truncation = None, Truncation(min(filter(None, limits)))
    return tokenizer.compile()


def _read_prompt(folder: Path, names: str) -> str:
    """Return what the model wants before a text that is to be classified."""
    settings = _read_settings(folder / "config_sentence_transformers.json")
    prompts = settings.get("prompts") or {}
    for use in ("classification", "Classification", settings.get("default_prompt_name")):
        if prompts.get(use):
            return prompts[use]
    # The E5 models give theirs only in their model cards.
    return "query: " if re.search(r"\be5-(small|base|large)", names.lower()) else ""


def _read_steps(folder: Path) -> list[Callable[[Any], Any]]:
    """Return what turns the tokens' states into one vector. By default, that is their mean."""
    steps = []
    for module in _read_settings(folder / "modules.json"):
        kind, place = module["type"].rpartition(".")[2], folder / module["path"]
        if kind == "Pooling":
            steps.append(_pooling(json.loads((place / "config.json").read_bytes())))
        elif kind == "Dense":
            steps.append(_dense(place))
        elif kind not in ("Transformer", "Normalize"):
            raise ValueError(f"it needs the module {module['type']}, which webclf does not run")
    return steps or [_pooling({"pooling_mode": "mean"})]


def _pooling(config: dict[str, Any]) -> Callable[[Any], Any]:
    modes = np.atleast_1d(config.get("pooling_mode", []))
    chosen = [
        pool
        for (mode, older), pool in _POOLINGS.items()
        if mode in modes.tolist() or config.get(f"pooling_mode_{older}")
    ]
    if not chosen:
        raise ValueError("it pools its tokens in a way that webclf does not know")
    return lambda states: np.concatenate([pool(states) for pool in chosen])


def _dense(folder: Path) -> Callable[[Any], Any]:
    weights = load_file(folder / "model.safetensors")
    name = _read_settings(folder / "config.json")["activation_function"]
    if not (activation := _ACTIVATIONS.get(name.rpartition(".")[2])):
        raise ValueError(f"it needs the activation {name}, which webclf does not run")
    return lambda x: activation(weights["linear.weight"] @ x + weights.get("linear.bias", 0))
