"""What the exporters of PyTorch networks share."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from layout import Exporter, Feed, write_tolerance
from onnxruntime import quantization
from torch import Tensor, nn

MASKED = -1e30  # what a mask adds to a score that it hides


def seeded(*exporters: Exporter) -> dict[str, Exporter]:
    """Names each exporter after its function, and makes its weights and inputs the same in every build."""

    def run(export: Exporter, folder: Path) -> list[Feed]:
        torch.manual_seed(0)
        return export(folder)

    return {export.__name__: functools.partial(run, export) for export in exporters}


def noise(*shape: int) -> np.ndarray:
    return torch.randn(shape).numpy()


def ids(batch: int, length: int, below: int, least: int = 0) -> np.ndarray:
    return torch.randint(least, below, (batch, length)).numpy()


def save(net: nn.Module, feed: Feed, folder: Path, outputs: list[str], **options: object) -> None:
    arguments = tuple(torch.from_numpy(value) for value in feed.values())
    torch.onnx.export(
        net.eval(),
        arguments,
        folder / "model.onnx",
        input_names=list(feed),
        output_names=outputs,
        verbose=False,
        **options,
    )


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def quantized(export: Exporter, folder: Path, static: bool, **options: object) -> list[Feed]:
    with tempfile.TemporaryDirectory() as scratch:
        feeds = export(Path(scratch))
        paths = Path(scratch) / "model.onnx", folder / "model.onnx"
        if static:
            quantization.quantize_static(*paths, Calibration(feeds), **options)
        else:
            quantization.quantize_dynamic(*paths, **options)
    write_tolerance(folder, {"relative_l2": 0.03})
    return feeds


class Encoder(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.net(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def cache_names(layers: int) -> list[str]:
    return [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def flatten(cache: hf.DynamicCache) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


class Chat(nn.Module):
    """A step of a language model, with Optimum's inputs and outputs."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def attention_mask(self, tokens: Tensor, mask: Tensor) -> Tensor | dict[str, Tensor]:
        return mask

    def forward(self, tokens: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = hf.DynamicCache()
        for n, (keys, values) in enumerate(zip(past[::2], past[1::2])):
            cache.update(keys[:, :, :0], values[:, :, :0], n)  # makes the layer, and leaves no Concat in the graph
            cache.layers[n].keys, cache.layers[n].values = keys, values
        out = self.net(
            input_ids=tokens,
            attention_mask=self.attention_mask(tokens, mask),
            position_ids=positions,
            past_key_values=cache,
            use_cache=True,
        )
        return (out.logits, *flatten(cache))


def decoder_step(
    tokens: np.ndarray, past: int, layers: int, heads: int, head_size: int, positions: bool = True
) -> Feed:
    """The inputs of a language model, for new tokens after a random cache."""
    batch, new = tokens.shape
    feed = {"input_ids": tokens, "attention_mask": np.ones((batch, past + new), np.int64)}
    if positions:
        feed["position_ids"] = np.tile(np.arange(past, past + new), (batch, 1))
    return feed | {f"past_key_values.{name}": noise(batch, heads, past, head_size) for name in cache_names(layers)}


def save_chat(net: Chat, feed: Feed, folder: Path, batch: str, new: str, past: str, total: str) -> None:
    """Exports a step, with these names for its axes."""
    caches = cache_names(net.net.config.num_hidden_layers)
    axes = {name: {0: batch, 1: new} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: batch, 1: total}
    for name in caches:
        axes |= {f"past_key_values.{name}": {0: batch, 2: past}, f"present.{name}": {0: batch, 2: total}}
    outputs = ["logits", *(f"present.{name}" for name in caches)]
    save(net, feed, folder, outputs, dynamo=False, opset_version=17, dynamic_axes=axes)
