"""Well-known architectures, too large to store, with seeded random weights.

The graphs are what the real exporters and quantisers produce; only the weights are
untrained, which changes neither speed nor the meaning of a comparison with a reference.
"""

from pathlib import Path

import numpy as np
import torch
import torchvision
import transformers
from layout import Feed
from nets import Encoder, cache_names, decoder_step, flatten, ids, noise, quantized, save, seeded
from onnxruntime import quantization
from skl2onnx import to_onnx
from sklearn import datasets, ensemble, pipeline, preprocessing

SMOLLM_LAYERS = 30


def classifier(name: str, folder: Path, size: int = 224, **options: object) -> list[Feed]:
    """A torchvision network whose batch norms have seen data, so activations keep their scale."""
    net = torchvision.models.get_model(name).train()
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.3, 0.7)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.6)
    with torch.no_grad():
        net(torch.randn(4, 3, size, size))
    feed = {"image": noise(1, 3, size, size)}
    save(net, feed, folder, ["logits"], **options)
    return [feed]


def tokens(batch: int, length: int) -> Feed:
    mask = np.ones((batch, length), np.int64)
    mask[1:, length // 2 :] = 0
    return {"input_ids": ids(batch, length, 30000), "attention_mask": mask}


class Decoder(torch.nn.Module):
    """One decoding step with the key/value cache as plain inputs and outputs."""

    def __init__(self, net: torch.nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        out = self.net(input_ids=input_ids, attention_mask=attention_mask, past_key_values=cache)
        return (out.logits, *flatten(out.past_key_values))


def encoder(net: torch.nn.Module, folder: Path, dynamo: bool) -> list[Feed]:
    sample = tokens(2, 16)
    axes = {0: "batch", 1: "sequence"}
    options: dict[str, object]
    if dynamo:
        options = {"dynamic_shapes": (axes, axes)}
    else:
        options = {"opset_version": 14, "dynamic_axes": dict.fromkeys([*sample, "last_hidden_state"], axes)}
    save(Encoder(net), sample, folder, ["last_hidden_state"], dynamo=dynamo, **options)
    return [tokens(1, 128), tokens(1, 9), tokens(3, 37)]


def minilm_net() -> torch.nn.Module:
    config = transformers.BertConfig(
        hidden_size=384,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=1536,
        attn_implementation="eager",
    )
    return transformers.BertModel(config, add_pooling_layer=False)


def resnet50(folder: Path) -> list[Feed]:
    return classifier("resnet50", folder, dynamo=False, opset_version=17)


def mobilenet_v2(folder: Path) -> list[Feed]:
    """The current PyTorch exporter, with weights in an external data file."""
    return classifier("mobilenet_v2", folder, dynamo=True)


def resnet18_qdq(folder: Path) -> list[Feed]:
    return quantized(
        lambda f: classifier("resnet18", f, dynamo=False, opset_version=17),
        folder,
        static=True,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def minilm(folder: Path) -> list[Feed]:
    """all-MiniLM-L6-v2's shape at opset 14, where layer norm and GELU are spelled out."""
    return encoder(minilm_net(), folder, dynamo=False)


def minilm_dynamo(folder: Path) -> list[Feed]:
    return encoder(minilm_net(), folder, dynamo=True)


def minilm_int8(folder: Path) -> list[Feed]:
    return quantized(minilm, folder, static=False, per_channel=True, reduce_range=True)


def whisper_tiny_encoder(folder: Path) -> list[Feed]:
    config = transformers.WhisperConfig(attn_implementation="eager")
    feed = {"input_features": noise(1, 80, 3000)}
    save(transformers.WhisperModel(config).encoder, feed, folder, ["last_hidden_state"], dynamo=True)
    return [feed]


def smollm_step(new: int, past: int) -> Feed:
    return decoder_step(ids(1, new, 30000), past, SMOLLM_LAYERS, heads=3, head_size=64, positions=False)


def smollm_decoder(folder: Path) -> list[Feed]:
    """SmolLM2-135M's shape: grouped-query attention, rotary embedding, 650 MB of weights."""
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=SMOLLM_LAYERS,
        num_attention_heads=9,
        num_key_value_heads=3,
        attn_implementation="eager",
    )
    parts = cache_names(SMOLLM_LAYERS)
    axes = {"input_ids": {1: "sequence"}, "attention_mask": {1: "total"}, "logits": {1: "sequence"}}
    axes |= {f"past_key_values.{part}": {2: "past"} for part in parts}
    axes |= {f"present.{part}": {2: "total"} for part in parts}
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    net = Decoder(transformers.LlamaForCausalLM(config))
    save(net, smollm_step(3, 5), folder, outputs, dynamo=False, opset_version=18, dynamic_axes=axes)
    return [smollm_step(1, 64), smollm_step(7, 0)]


def random_forest(folder: Path) -> list[Feed]:
    """A scikit-learn pipeline, trained on its bundled digits data: ai.onnx.ml operators."""
    x, y = datasets.load_digits(return_X_y=True)
    x = x.astype(np.float32)
    forest = ensemble.RandomForestClassifier(200, random_state=0)
    net = pipeline.make_pipeline(preprocessing.StandardScaler(), forest).fit(x[:1500], y[:1500])
    (folder / "model.onnx").write_bytes(to_onnx(net, x[:1], options={"zipmap": False}).SerializeToString())
    return [{"X": x[1500:1564]}, {"X": x[1700:1701]}]


SET = "models"
EXPORTERS = seeded(
    resnet50,
    mobilenet_v2,
    resnet18_qdq,
    minilm,
    minilm_dynamo,
    minilm_int8,
    whisper_tiny_encoder,
    smollm_decoder,
    random_forest,
)
