"""Exports architectures that the zoo lacks as test folders, with seeded random weights.

usage: export.py OUT [NAME...]

Needs PyTorch, torchvision, transformers and ONNX Runtime, which gives the expected outputs
with its optimiser off. `onnxc verify OUT` then checks them.
"""

import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import onnxruntime
import torch
import torchvision
import transformers
from onnx import numpy_helper

Feed = dict[str, torch.Tensor]


@dataclass
class Export:
    net: torch.nn.Module
    feeds: list[Feed]  # the first is traced; each becomes a data set
    dynamic: dict[str, dict[int, str]] = field(default_factory=dict)
    opset: int = 17
    dynamo: bool = False


class Tensors(torch.nn.Module):
    """Calls a network with named inputs, and returns the tensors that pick finds in its result."""

    def __init__(self, net: torch.nn.Module, names: list[str], pick: Callable, **fixed: bool) -> None:
        super().__init__()
        self.net, self.names, self.pick, self.fixed = net, names, pick, fixed

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.pick(self.net(**dict(zip(self.names, inputs)), **self.fixed))


def settled(net: torch.nn.Module, size: int) -> torch.nn.Module:
    """Lets batch norms see data, so that activations keep their scale through the layers."""
    net.eval()
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.3, 0.7)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.6)
            layer.train()
    with torch.no_grad():
        net(torch.randn(4, 3, size, size))
    return net


def classifier(name: str, dynamo: bool = False, batches: tuple[int, ...] = (1,), **options: bool) -> Export:
    net = settled(torchvision.models.get_model(name, **options), 96)
    dynamic = {"x": {0: "batch"}} if len(batches) > 1 else {}
    return Export(net, [{"x": torch.randn(n, 3, 224, 224)} for n in batches], dynamic, 18 if dynamo else 17, dynamo)


def segmenter(name: str) -> Export:
    net = settled(torchvision.models.get_model(name, weights_backbone=None), 96)
    feeds = [{"x": torch.randn(1, 3, 256, 256)}, {"x": torch.randn(2, 3, 97, 130)}]
    return Export(Tensors(net, ["x"], lambda out: out["out"]), feeds, {"x": {0: "batch", 2: "height", 3: "width"}}, 13)


def text(net: torch.nn.Module, opset: int = 17, **fixed: bool) -> Export:
    feeds = []
    for batch, length in (1, 64), (3, 11):
        mask = torch.ones(batch, length, dtype=torch.int64)
        mask[1:, length // 2 :] = 0
        feeds.append({"input_ids": torch.randint(3, 1000, (batch, length)), "attention_mask": mask})
    dynamic = {name: {0: "batch", 1: "sequence"} for name in feeds[0]}
    return Export(Tensors(net, list(feeds[0]), lambda out: out[0], **fixed), feeds, dynamic, opset)


def signal(net: torch.nn.Module, name: str, shapes: list[tuple[int, ...]], axes: dict[int, str]) -> Export:
    feeds = [{name: torch.randn(shape)} for shape in shapes]
    return Export(Tensors(net, [name], lambda out: out[0]), feeds, {name: axes} if axes else {})


SMALL = {"hidden_size": 256, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 1024}
WORDS = {"vocab_size": 1000}
hf = transformers

ARCHITECTURES: dict[str, Callable[[], Export]] = {
    "efficientnet_b0": lambda: classifier("efficientnet_b0"),
    "mobilenet_v3": lambda: classifier("mobilenet_v3_large", batches=(1, 2)),
    "shufflenet_v2": lambda: classifier("shufflenet_v2_x1_0", batches=(1, 3)),
    "densenet121": lambda: classifier("densenet121"),
    "googlenet": lambda: classifier("googlenet", aux_logits=False, init_weights=False),
    "regnet_y": lambda: classifier("regnet_y_400mf", dynamo=True),
    "convnext": lambda: classifier("convnext_tiny"),
    "swin": lambda: classifier("swin_t"),
    "deeplab_v3": lambda: segmenter("deeplabv3_mobilenet_v3_large"),
    "gpt2": lambda: text(hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=256, n_layer=3, n_head=4, **WORDS)), use_cache=False),
    "t5_encoder": lambda: text(hf.T5EncoderModel(hf.T5Config(d_model=256, d_ff=1024, num_layers=3, **WORDS))),
    "deberta_v2": lambda: text(
        hf.DebertaV2Model(
            hf.DebertaV2Config(relative_attention=True, position_buckets=32, pos_att_type=["p2c", "c2p"], **SMALL, **WORDS)
        )
    ),
    "roberta": lambda: text(hf.RobertaModel(hf.RobertaConfig(**SMALL, **WORDS)), opset=14),
    "mpnet": lambda: text(hf.MPNetModel(hf.MPNetConfig(**SMALL, **WORDS))),
    "vit": lambda: signal(hf.ViTModel(hf.ViTConfig(**SMALL)), "pixel_values", [(1, 3, 224, 224), (2, 3, 224, 224)], {0: "batch"}),
    "segformer": lambda: signal(
        hf.SegformerForSemanticSegmentation(hf.SegformerConfig()),
        "pixel_values", [(1, 3, 256, 256), (1, 3, 96, 160)], {2: "height", 3: "width"},
    ),
    "wav2vec2": lambda: signal(
        hf.Wav2Vec2Model(hf.Wav2Vec2Config(conv_dim=(128,) * 7, **SMALL)),
        "input_values", [(1, 16000), (2, 5003)], {0: "batch", 1: "samples"},
    ),
}


def write(export: Export, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    traced = export.feeds[0]
    torch.onnx.export(
        export.net.eval(), tuple(traced.values()), folder / "model.onnx", input_names=list(traced),
        dynamic_axes=export.dynamic or None, opset_version=export.opset, dynamo=export.dynamo, verbose=False,
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options)
    for index, feed in enumerate(export.feeds):
        inputs = {port.name: feed[port.name].numpy() for port in session.get_inputs()}
        outputs = dict(zip((port.name for port in session.get_outputs()), session.run(None, inputs)))
        data_set = folder / f"test_data_set_{index}"
        data_set.mkdir(exist_ok=True)
        for side, arrays in ("input", inputs), ("output", outputs):
            for k, (name, array) in enumerate(arrays.items()):
                (data_set / f"{side}_{k}.pb").write_bytes(numpy_helper.from_array(array, name).SerializeToString())
    (folder / "data.json").write_text(json.dumps({"rtol": 1e-3, "atol": 1e-4}) + "\n")


def main() -> None:
    warnings.simplefilter("ignore")
    for name in sys.argv[2:] or ARCHITECTURES:
        torch.manual_seed(0)
        write(ARCHITECTURES[name](), Path(sys.argv[1]) / name)
        print("exported", name, flush=True)


if __name__ == "__main__":
    main()
