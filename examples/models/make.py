"""Writes the small models that the manual's commands use. Needs onnx and onnxruntime."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

HERE = Path(__file__).parent
DIGITS = HERE.parent / "digits" / "digits.onnx"

VAD = """(float[batch, samples] input, float[2, batch, 128] state, int64 sr) => (float[batch, 1] output, float[2, batch, 128] stateN)
    <int64[1] last = {1}, int64[2] cells = {0, 2}, float pace = {4000}, float loud = {0.02}> {
    magnitude = Abs(input)
    level = ReduceMean(magnitude, last)
    rate = Cast<to = 1>(sr)
    share = Div(pace, rate)
    gap = Sub(level, state)
    move = Mul(gap, share)
    stateN = Add(state, move)
    smooth = ReduceMean<keepdims = 0>(stateN, cells)
    column = Unsqueeze(smooth, last)
    ratio = Div(column, loud)
    output = Tanh(ratio)
}"""

DENOISER = """(float[1, 257, 1, 2] mix, float[1, 257, 1, 1] noise_cache, float[1, 257, 1, 1] gain_cache)
    => (float[1, 257, 1, 2] enh, float[1, 257, 1, 1] noise_cache_out, float[1, 257, 1, 1] gain_cache_out)
    <int64[1] last = {3}, float rise = {0.001}> {
    level = ReduceL2(mix, last)
    risen = Add(noise_cache, rise)
    noise_cache_out = Min(risen, level)
    speech = Sub(level, noise_cache_out)
    total = Add(level, rise)
    gain = Div(speech, total)
    gain_cache_out = Mean(gain, gain_cache)
    enh = Mul(mix, gain_cache_out)
}"""

ENCODER = """(float[batch, 80, frames] input_features) => (float[batch, frames, 16] last_hidden_state) {
    rows = Transpose<perm = [0, 2, 1]>(input_features)
    projected = MatMul(rows, bands)
    last_hidden_state = Gelu(projected)
}"""

HEADS = "q_num_heads = 2, kv_num_heads = 2"
IDS, LOGITS = "int64[batch, tokens] input_ids", "float[batch, tokens, 32] logits"
ENCODED = "float[batch, frames, 16] encoder_hidden_states"
WEIGHTS = {
    "bands": (80, 16),
    "table": (32, 16),
    "places": (64, 16),
    "keys": (16, 16),
    "values": (16, 16),
    "head": (16, 32),
}


def names(prefix: str) -> str:
    return f'"{prefix}.key", "{prefix}.value"'


def ports(prefix: str, length: str) -> str:
    return ", ".join(f'float[batch, 2, {length}, 8] "{prefix}.{part}"' for part in ("key", "value"))


def language_model() -> str:
    inputs = f"{IDS}, int64[batch, total] attention_mask, int64[batch, tokens] position_ids, {ports('past_key_values.0', 'past')}"
    return f"""({inputs}) => ({LOGITS}, {ports("present.0", "total")}) <int64[2] middle = {{1, 2}}> {{
        words = Gather(table, input_ids)
        positions = Gather(places, position_ids)
        x = Add(words, positions)
        k = MatMul(x, keys)
        v = MatMul(x, values)
        seen = Cast<to = 9>(attention_mask)
        mask = Unsqueeze(seen, middle)
        y, {names("present.0")} = Attention<is_causal = 1, {HEADS}>(x, k, v, mask, {names("past_key_values.0")})
        logits = MatMul(y, head)
    }}"""


def decoder_layer(cached: bool) -> str:
    """Attends to the tokens so far, and then to the encoder's output. The first step makes both caches."""
    own, cross = names("past_key_values.0.decoder"), names("past_key_values.0.encoder")
    attend_to_cache = f"""
        heads = Constant<value_ints = [0, 0, 2, 8]>()
        joined = Constant<value_ints = [0, 0, 16]>()
        split = Reshape(y, heads)
        queries = Transpose<perm = [0, 2, 1, 3]>(split)
        found = Attention(queries, {cross})
        rows = Transpose<perm = [0, 2, 1, 3]>(found)
        z = Reshape(rows, joined)"""
    attend_to_encoder = f"""
        ek = MatMul(encoder_hidden_states, keys)
        ev = MatMul(encoder_hidden_states, values)
        z, {names("present.0.encoder")} = Attention<{HEADS}>(y, ek, ev)"""
    return f"""
        x = Gather(table, input_ids)
        k = MatMul(x, keys)
        v = MatMul(x, values)
        y, {names("present.0.decoder")} = Attention<is_causal = 1, {HEADS}>(x, k, v{f", , {own}" if cached else ""})
        {attend_to_cache if cached else attend_to_encoder}
        logits = MatMul(z, head)"""


def decoders() -> dict[str, str]:
    past = f"{ports('past_key_values.0.decoder', 'past')}, {ports('past_key_values.0.encoder', 'frames_cached')}"
    later_outputs = f"{LOGITS}, {ports('present.0.decoder', 'total')}"
    outputs = f"{later_outputs}, {ports('present.0.encoder', 'frames_out')}"
    empty = "".join(
        f'"present.0.encoder.{part}" = Constant<value = float[0, 2, 1, 8] {{}}>()\n' for part in ("key", "value")
    )
    return {
        "decoder": f"({IDS}, {ENCODED}) => ({outputs}) {{ {decoder_layer(False)} }}",
        "decoder_with_past": f"({IDS}, {past}) => ({later_outputs}) {{ {decoder_layer(True)} }}",
        "decoder_merged": f"""({IDS}, {ENCODED}, {past}, bool[1] use_cache_branch) => ({outputs}) {{
            logits, {names("present.0.decoder")}, {names("present.0.encoder")} = If(use_cache_branch) <
                then_branch = later () => ({outputs}) {{ {decoder_layer(True)} {empty} }},
                else_branch = first () => ({outputs}) {{ {decoder_layer(False)} }}>
        }}""",
    }


def save(name: str, graph: str) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> {name} {graph}')
    for seed, (weight, shape) in enumerate(WEIGHTS.items()):
        if f"({weight}," in graph or f", {weight})" in graph:
            values = np.random.default_rng(seed).standard_normal(shape, np.float32) / 4
            model.graph.initializer.append(numpy_helper.from_array(values, weight))
    onnx.save(model, HERE / f"{name}.onnx")


def save_digits() -> None:
    rng, data_set = np.random.default_rng(0), HERE / "digits" / "test_data_set_0"
    data_set.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(DIGITS, data_set.parent / "model.onnx")
    image = np.zeros((1, 1, 8, 8), np.float32)
    image[..., 3:5] = 1  # a 1
    (probabilities,) = onnxruntime.InferenceSession(DIGITS).run(None, {"image": image})
    onnx.save_tensor(numpy_helper.from_array(image, "image"), data_set / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(probabilities, "probabilities"), data_set / "output_0.pb")

    model = onnx.load(DIGITS)
    for weight in model.graph.initializer:
        values = numpy_helper.to_array(weight)
        weight.CopyFrom(
            numpy_helper.from_array(values + rng.standard_normal(values.shape, np.float32) / 100, weight.name)
        )
    onnx.save(model, HERE / "digits_retrained.onnx")


def main() -> None:
    graphs = {"vad": VAD, "denoiser": DENOISER, "language_model": language_model(), "encoder": ENCODER} | decoders()
    for name, graph in graphs.items():
        save(name, graph)
    save_digits()


if __name__ == "__main__":
    main()
