"""A small Whisper with seeded random weights, in the four files that Optimum exports."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers as hf
from layout import Feed, write_tolerance
from nets import MASKED, ids, noise, save, seeded
from onnx import helper
from torch import Tensor, nn

CACHES = [f"{n}.{side}.{part}" for n in range(2) for side in ("decoder", "encoder") for part in ("key", "value")]


def whisper_net() -> nn.Module:
    torch.manual_seed(0)
    return hf.WhisperForConditionalGeneration(
        hf.WhisperConfig(
            vocab_size=12000,
            d_model=256,
            encoder_layers=2,
            decoder_layers=2,
            encoder_attention_heads=4,
            decoder_attention_heads=4,
            encoder_ffn_dim=1024,
            decoder_ffn_dim=1024,
            max_source_positions=500,
            pad_token_id=0,
            bos_token_id=1,
            eos_token_id=2,
            decoder_start_token_id=1,
            init_std=0.1,
            attn_implementation="eager",
        )
    )


class WhisperDecoder(nn.Module):
    """Takes the encoder's output on the first step, and the caches on later ones."""

    def __init__(self) -> None:
        super().__init__()
        self.net = whisper_net()

    def forward(self, tokens: Tensor, *given: Tensor) -> tuple[Tensor, ...]:
        def heads(x: Tensor) -> Tensor:
            return x.view(x.shape[0], -1, 4, 64).transpose(1, 2)

        def attend(layer: nn.Module, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
            scores = heads(layer.q_proj(x) / 8) @ keys.transpose(2, 3)
            weights = (scores if mask is None else scores + mask).softmax(-1)
            return layer.out_proj((weights @ values).transpose(1, 2).reshape(x.shape[0], -1, 256))

        decoder, cached, present = self.net.model.decoder, len(given) > 1, []
        past = given[0].shape[2] if cached else 0
        positions = torch.arange(tokens.shape[1]) + past
        causal = torch.where(torch.arange(tokens.shape[1] + past) <= positions[:, None], 0.0, MASKED)
        x = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[positions]
        for n, layer in enumerate(decoder.layers):
            y = layer.self_attn_layer_norm(x)
            own = [heads(layer.self_attn.k_proj(y)), heads(layer.self_attn.v_proj(y))]
            if cached:
                own, cross = (
                    [torch.cat(pair, 2) for pair in zip(given[4 * n :], own)],
                    list(given[4 * n + 2 : 4 * n + 4]),
                )
            else:
                cross = [heads(layer.encoder_attn.k_proj(given[0])), heads(layer.encoder_attn.v_proj(given[0]))]
            present += own if cached else own + cross
            x = x + attend(layer.self_attn, y, own[0], own[1], causal)
            x = x + attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), *cross)
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return (self.net.proj_out(decoder.layer_norm(x)), *present)


def save_whisper(net: nn.Module, feed: Feed, folder: Path, outputs: list[str]) -> None:
    def axes(name: str) -> dict[int, str]:
        if ".encoder." in name:
            return {2: "encoder_sequence_length_out"}
        if ".decoder." in name:
            return {2: "past_decoder_sequence_length" + " + 1" * name.startswith("present")}
        if name in ("input_ids", "logits"):
            return {1: "decoder_sequence_length"}
        return {1: "encoder_sequence_length"} if name == "encoder_hidden_states" else {}

    dynamic = {name: {0: "batch_size"} | axes(name) for name in [*feed, *outputs]}
    save(net, feed, folder, outputs, dynamo=False, opset_version=17, dynamic_axes=dynamic)
    write_tolerance(folder, {"relative_l2": 1e-4})


def first_step(batch: int) -> Feed:
    return {"input_ids": ids(batch, 3, 12000), "encoder_hidden_states": noise(batch, 500, 256)}


def later_step(batch: int, new: int) -> Feed:
    caches = {f"past_key_values.{c}": noise(batch, 4, 5 if "decoder" in c else 500, 64) for c in CACHES}
    return {"input_ids": ids(batch, new, 12000)} | caches


def whisper_encoder(folder: Path) -> list[Feed]:
    save_whisper(whisper_net().model.encoder, {"input_features": noise(2, 80, 1000)}, folder, ["last_hidden_state"])
    return [{"input_features": noise(1, 80, 1000)}]


def whisper_decoder(folder: Path) -> list[Feed]:
    save_whisper(WhisperDecoder(), first_step(2), folder, ["logits", *(f"present.{c}" for c in CACHES)])
    return [first_step(1)]


def whisper_decoder_with_past(folder: Path) -> list[Feed]:
    save_whisper(
        WhisperDecoder(), later_step(2, 3), folder, ["logits", *(f"present.{c}" for c in CACHES if "decoder" in c)]
    )
    return [later_step(1, 1)]


def whisper_decoder_merged(folder: Path) -> list[Feed]:
    """Both decoders under an If, laid out as Optimum's are: the cached branch gives empty encoder caches."""
    first, later = (
        onnx.load(folder.parent / name / "model.onnx") for name in ("whisper_decoder", "whisper_decoder_with_past")
    )
    weights: dict[str, onnx.TensorProto] = {}

    def branch(graph: onnx.GraphProto, name: str) -> onnx.GraphProto:
        shared = {
            w.name: "w_" + hashlib.sha256(w.raw_data + str(w.dims).encode()).hexdigest()[:12] for w in graph.initializer
        }
        for weight in graph.initializer:
            weight.name = shared[weight.name]
            weights[weight.name] = weight
        for node in graph.node:
            node.input[:] = [shared.get(value, value) for value in node.input]
        given = {port.name for port in graph.output}
        empty = [
            helper.make_node(
                "Constant",
                [],
                [port.name],
                value=helper.make_tensor(port.name, onnx.TensorProto.FLOAT, [0, 4, 1, 64], []),
            )
            for port in first.graph.output
            if port.name not in given
        ]
        return helper.make_graph([*graph.node, *empty], name, [], first.graph.output)

    choice = helper.make_node(
        "If",
        ["use_cache_branch"],
        [port.name for port in first.graph.output],
        else_branch=branch(first.graph, "no_past"),
        then_branch=branch(later.graph, "with_past"),
    )
    inputs = [
        *first.graph.input,
        *later.graph.input[1:],
        helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1]),
    ]
    graph = helper.make_graph([choice], "merged", inputs, first.graph.output, list(weights.values()))
    onnx.save(helper.make_model(graph, opset_imports=first.opset_import, ir_version=8), folder / "model.onnx")
    write_tolerance(folder, {"relative_l2": 1e-4})
    start, step = first_step(1), later_step(1, 1)
    empty_caches = {name: x[:, :, :0] for name, x in step.items() if name != "input_ids"}
    return [
        start | step | {"use_cache_branch": np.array([True])},
        start | empty_caches | {"use_cache_branch": np.array([False])},
    ]


SET = "jobs"
EXPORTERS = seeded(whisper_encoder, whisper_decoder, whisper_decoder_with_past, whisper_decoder_merged)
