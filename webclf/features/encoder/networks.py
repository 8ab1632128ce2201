"""The networks that give each token a state. ONNX Runtime runs them, one text to a thread."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

# Up to this width, 8-bit products are over twice as fast and keep a cosine of 0.99 with the exact
# vector. Wider models have outlying activations, and fall to 0.9.
_MAX_QUANTISED_WIDTH = 384


class Family(NamedTuple):
    """What a kind of BERT calls the parts of a layer, and where its positions start."""

    layer: str = "encoder.layer.{}."
    attention: tuple[str, ...] = (
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
    )
    attended: tuple[str, str] = ("attention.output.dense", "attention.output.LayerNorm")
    expanded: str = "intermediate.dense"
    output: tuple[str, str] = ("output.dense", "output.LayerNorm")
    first_position: int = 0


FAMILIES = {
    "bert": Family(),
    "distilbert": Family(
        "transformer.layer.{}.",
        tuple(f"attention.{x}_lin" for x in "qkv"),
        ("attention.out_lin", "sa_layer_norm"),
        "ffn.lin1",
        ("ffn.lin2", "output_layer_norm"),
    ),
    "mpnet": Family(
        attention=tuple(f"attention.attn.{x}" for x in "qkv"),
        attended=("attention.attn.o", "attention.LayerNorm"),
        first_position=2,
    ),
    "roberta": Family(first_position=2),
    "xlm-roberta": Family(first_position=2),
}


def _session(model: str | bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Errors are raised, and need not be printed too.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class Exported:
    """A network of any kind that comes as an ONNX file."""

    def __init__(self, path: Path) -> None:
        self._session = _session(str(path))
        self._inputs = {given.name for given in self._session.get_inputs()}
        outputs = [given.name for given in self._session.get_outputs()]
        self._outputs = [
            name for name in outputs if name in ("last_hidden_state", "token_embeddings")
        ]
        if not self._outputs:
            raise ValueError(f"it gives {outputs[0]}, not embeddings")

    def run(self, tokens: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return a row for each token."""
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
            "position_ids": np.arange(len(tokens)),
        }
        wanted = {name: values[None] for name, values in inputs.items() if name in self._inputs}
        return self._session.run(self._outputs[:1], wanted)[0][0].astype(np.float32)


class Bert:
    """A network of one of FAMILIES, built from its safetensors weights."""

    @staticmethod
    def can_run(config: dict[str, Any]) -> bool:
        return (
            config.get("model_type") in FAMILIES
            and config.get("hidden_act", config.get("activation")) == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
            and "auto_map" not in config  # It has code of its own, which is never run.
        )

    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        family = FAMILIES[config["model_type"]]
        weights = {_plain_name(name): values for name, values in load_file(path).items()}
        self._words = weights["embeddings.word_embeddings.weight"]
        positions = weights["embeddings.position_embeddings.weight"][family.first_position :]
        token_type = weights.get("embeddings.token_type_embeddings.weight", [0])[0]
        self._positions = positions.astype(np.float32) + token_type
        self._relative_bias = weights.get("encoder.relative_attention_bias.weight")
        quantise = self._words.shape[1] <= _MAX_QUANTISED_WIDTH
        graph = _Graph(weights, config.get("layer_norm_eps", 1e-12), quantise)
        inputs = ["embeddings"] if self._relative_bias is None else ["embeddings", "bias"]
        heads = config.get("num_attention_heads") or config["n_heads"]
        x = graph.normalise("embeddings", "embeddings.LayerNorm")
        for number in range(config.get("num_hidden_layers") or config["n_layers"]):
            layer = family.layer.format(number)
            qkv = [graph.linear(x, layer + name) for name in family.attention]
            y = graph.add("Attention", *qkv, *inputs[1:], q_num_heads=heads, kv_num_heads=heads)
            x = graph.residual(x, y, *(layer + name for name in family.attended))
            y = graph.add("Gelu", graph.linear(x, layer + family.expanded))
            x = graph.residual(x, y, *(layer + name for name in family.output))
        self._session = _session(graph.serialise(inputs, x))

    def run(self, tokens: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return a row for each token."""
        inputs = {"embeddings": self._words[tokens] + self._positions[: len(tokens)]}
        if self._relative_bias is not None:
            inputs["bias"] = self._relative_bias.T[:, _distance_buckets(len(tokens))]
        batch = {name: values[None].astype(np.float32) for name, values in inputs.items()}
        return self._session.run(None, batch)[0][0]


def _plain_name(name: str) -> str:
    """Return a weight's name without the prefix of a model with a head, and in today's words."""
    prefix, _, rest = name.partition(".")
    name = rest if prefix in FAMILIES else name
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _distance_buckets(n_tokens: int) -> NDArray[np.int64]:
    """Return MPNet's bucket for each pair of tokens: 16 each way, exact up to 8, then by log."""
    ahead = np.arange(n_tokens) - np.arange(n_tokens)[:, None]
    distance = np.abs(ahead)
    far = np.minimum(2 + 2 * np.log2(np.maximum(distance, 8)), 15).astype(np.int64)
    return np.where(distance < 8, distance, far) + 16 * (ahead > 0)


class _Graph:
    """An ONNX graph in the making. Each method adds nodes, and returns the name of its result."""

    def __init__(self, weights: dict[str, NDArray[Any]], epsilon: float, quantise: bool) -> None:
        self._weights, self._epsilon, self._quantise = weights, epsilon, quantise
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input is the name of a result, or an array."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        result = f"result{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def linear(self, x: str, name: str) -> str:
        weight, bias = self._parameters(name)
        if not self._quantise:
            return self.add("Add", self.add("MatMul", x, weight.T), bias)
        # Only 7 bits, since sums of larger products overflow on processors without VNNI.
        scale = np.abs(weight).max(axis=1) / 63 + np.float32(1e-12)
        inputs = x, np.rint(weight.T / scale).astype(np.int8), scale, "", bias
        return self.add("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def normalise(self, x: str, name: str) -> str:
        return self.add("LayerNormalization", x, *self._parameters(name), epsilon=self._epsilon)

    def residual(self, x: str, y: str, linear: str, norm: str) -> str:
        return self.normalise(self.add("Add", x, self.linear(y, linear)), norm)

    def serialise(self, inputs: list[str], output: str) -> bytes:
        *given, result = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            for name in [*inputs, output]
        )
        graph = helper.make_graph(self._nodes, "encoder", given, [result], self._constants)
        versions = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=11).SerializeToString()

    def _parameters(self, name: str) -> list[NDArray[np.float32]]:
        return [self._weights.pop(f"{name}.{x}").astype(np.float32) for x in ("weight", "bias")]

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name
