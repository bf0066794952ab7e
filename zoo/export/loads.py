"""The models of served loads (many streams, long or uneven texts, large batches), with seeded random weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from layout import Feed, write_tolerance
from nets import Chat, Encoder, decoder_step, ids, noise, quantized, save, save_chat, seeded
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import StringTensorType
from sklearn import ensemble, feature_extraction, pipeline
from torch import Tensor, nn


def words(batch: int, length: int) -> np.ndarray:
    """Tokens that every model here has, and none of its special ones."""
    return ids(batch, length, 900, least=5)


def streaming(net: nn.Module, step: Callable[[int], Feed], batch_axis: int, folder: Path) -> list[Feed]:
    """The first input is a frame, and the rest are state: NAME comes back as NAME_out."""
    frame, *states = step(1)
    outputs = ["y", *(f"{name}_out" for name in states)]
    axes = {name: {0 if name in (frame, "y") else batch_axis: "batch"} for name in [frame, *states, *outputs]}
    save(net, step(2), folder, outputs, dynamo=False, opset_version=17, dynamic_axes=axes)
    return [step(1), step(16)]


class Masker(nn.Module):
    """Two recurrent layers between projections, as in a speech enhancer."""

    def __init__(self, cells: nn.RNNBase) -> None:
        super().__init__()
        self.first, self.cells, self.last = nn.Linear(257, cells.input_size), cells, nn.Linear(cells.hidden_size, 257)

    def forward(self, frame: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        y, after = self.cells(self.first(frame).relu(), state if len(state) > 1 else state[0])
        return (self.last(y).sigmoid(), *(after if len(state) > 1 else [after]))


def lstm_stream(folder: Path) -> list[Feed]:
    def step(batch: int) -> Feed:
        return {"frame": noise(batch, 1, 257), "h": noise(2, batch, 512) / 9, "c": noise(2, batch, 512) / 9}

    return streaming(Masker(nn.LSTM(512, 512, 2, batch_first=True)), step, 1, folder)


def lstm_stream_int8(folder: Path) -> list[Feed]:
    """As ONNX Runtime's quantiser writes it, with DynamicQuantizeLSTM."""
    return quantized(lstm_stream, folder, static=False, reduce_range=True)


class ConformerBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.feed = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(256), nn.Linear(256, 1024), nn.SiLU(), nn.Linear(1024, 256)) for _ in range(2)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(256) for _ in range(3))
        self.qkv, self.mix = nn.Linear(256, 768), nn.Linear(256, 256)
        self.gate, self.depthwise, self.point = (
            nn.Conv1d(256, 512, 1),
            nn.Conv1d(256, 256, 15, groups=256),
            nn.Conv1d(256, 256, 1),
        )

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, recent: Tensor) -> tuple[Tensor, ...]:
        x = x + self.feed[0](x) / 2
        q, k, v = (t.reshape(-1, 4, 4, 64).transpose(1, 2) for t in self.qkv(self.norms[0](x)).chunk(3, -1))
        k, v = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        x = x + self.mix(((q @ k.transpose(2, 3) / 8).softmax(-1) @ v).transpose(1, 2).reshape(-1, 4, 256))
        y = torch.cat([recent, nn.functional.glu(self.gate(self.norms[1](x).transpose(1, 2)), 1)], 2)
        x = x + self.point(nn.functional.silu(self.depthwise(y))).transpose(1, 2)
        return self.norms[2](x + self.feed[1](x) / 2), k[:, :, -64:], v[:, :, -64:], y[:, :, -14:]


class Conformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks, self.last = nn.ModuleList(ConformerBlock() for _ in range(6)), nn.Linear(256, 500)

    def forward(self, x: Tensor, *caches: Tensor) -> tuple[Tensor, ...]:
        kept = []
        for n, block in enumerate(self.blocks):
            x, *state = block(x, *caches[3 * n : 3 * n + 3])
            kept += state
        return (self.last(x).log_softmax(-1), *kept)


def conformer_stream(folder: Path) -> list[Feed]:
    """Four frames a step, and caches of a fixed size."""
    shapes = {"keys": (4, 64, 64), "values": (4, 64, 64), "recent": (256, 14)}

    def step(batch: int) -> Feed:
        return {"frames": noise(batch, 4, 256)} | {
            f"{name}{n}": noise(batch, *s) for n in range(6) for name, s in shapes.items()
        }

    return streaming(Conformer(), step, 0, folder)


def modernbert(folder: Path) -> list[Feed]:
    """One global layer, and two with a window of 128 tokens. Set 0 is a long text, and set 1 a padded batch."""
    config = hf.ModernBertConfig(
        hidden_size=384,
        intermediate_size=1536,
        num_hidden_layers=3,
        num_attention_heads=12,
        vocab_size=1000,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
        cls_token_id=1,
        sep_token_id=2,
        attn_implementation="sdpa",
    )

    def texts(*lengths: int) -> Feed:
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        return {"input_ids": words(*mask.shape), "attention_mask": mask.astype(np.int64)}

    axes = {name: {0: "batch", 1: "sequence"} for name in ("input_ids", "attention_mask", "last_hidden_state")}
    save(
        Encoder(hf.ModernBertModel(config)),
        texts(16, 9),
        folder,
        ["last_hidden_state"],
        dynamo=False,
        opset_version=17,
        dynamic_axes=axes,
    )
    return [texts(3072), texts(5, 12, 20, 33, 60, 100, 180, 512)]


def decoder(net: hf.PreTrainedModel, folder: Path, *steps: tuple[int, int]) -> list[Feed]:
    """A step is its numbers of new and past tokens."""
    config = net.config

    def step(new: int, past: int, batch: int = 1) -> Feed:
        return decoder_step(
            words(batch, new), past, config.num_hidden_layers, config.num_key_value_heads, config.head_dim
        )

    save_chat(Chat(net), step(3, 5, 2), folder, "batch", "sequence", "past", "total")
    write_tolerance(folder, {"relative_l2": 1e-4})
    return [step(*sizes) for sizes in steps]


def qwen3(folder: Path) -> list[Feed]:
    """Four layers of Qwen3-0.6B, with a tied table of more than 2^26 weights."""
    config = hf.Qwen3Config(
        vocab_size=70000,
        hidden_size=1024,
        intermediate_size=3072,
        num_hidden_layers=4,
        num_attention_heads=16,
        num_key_value_heads=8,
        head_dim=128,
        tie_word_embeddings=True,
        attn_implementation="sdpa",
    )
    return decoder(hf.Qwen3ForCausalLM(config), folder, (1, 100), (16, 0))


def gemma3(folder: Path) -> list[Feed]:
    """A layer with a window of 512 tokens, and one that sees all 8,192."""
    config = hf.Gemma3TextConfig(
        vocab_size=1000,
        hidden_size=640,
        intermediate_size=2048,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=1,
        head_dim=256,
        sliding_window=512,
        layer_types=["sliding_attention", "full_attention"],
        attn_implementation="sdpa",
    )
    return decoder(hf.Gemma3ForCausalLM(config), folder, (1, 8192), (600, 0))


def tfidf_boosting(folder: Path) -> list[Feed]:
    """A scikit-learn pipeline on text, with 20,000 features that are nearly all zero. Set 0 is 1,000 rows."""
    rng = np.random.default_rng(0)
    vocabulary = np.array(
        ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), rng.integers(3, 9))) for _ in range(8000)]
    )
    frequency = 1 / np.arange(1, 8001)
    drawn = rng.choice(8000, (3000, 20), p=frequency / frequency.sum())
    texts = np.array([" ".join(row) for row in vocabulary[drawn]], object)
    counter = feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2), max_features=20000)
    trees = ensemble.GradientBoostingClassifier(n_estimators=100, max_depth=5, max_features=0.05, random_state=0)
    net = pipeline.make_pipeline(counter, trees).fit(texts[:2000], (drawn[:2000] < 12).sum(1) > 6)
    options = {id(trees): {"zipmap": False}, id(counter): {"locale": "C.UTF-8"}}
    model = convert_sklearn(
        net,
        initial_types=[("text", StringTensorType([None, 1]))],
        options=options,
        target_opset={"": 18, "ai.onnx.ml": 3},
    )
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return [{"text": texts[2000:, None]}, {"text": texts[:1, None]}]


SET = "loads"
EXPORTERS = seeded(lstm_stream, lstm_stream_int8, conformer_stream, modernbert, qwen3, gemma3, tfidf_boosting)
