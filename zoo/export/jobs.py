"""The models of whole jobs (chat, speech, retraining), with seeded random weights. They need the set of models."""

from pathlib import Path

import numpy as np
import onnx
import torch
import transformers as hf
from layout import Feed, write_tolerance
from models import encoder, minilm_net, smollm_step
from nets import MASKED, Chat, decoder_step, ids, save, save_chat, seeded
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from torch import Tensor, nn


def four_bits(source: Path, folder: Path) -> None:
    """As published 4-bit models are: blocks of 32, and leave to compute in 8 bits."""
    quantizer = MatMulNBitsQuantizer(
        onnx.load(source / "model.onnx"), block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantizer.process()
    onnx.save(quantizer.model.model, folder / "model.onnx")
    write_tolerance(folder, {"relative_l2": 0.05})


def smollm_q4(folder: Path) -> list[Feed]:
    four_bits(folder.parents[1] / "models" / "smollm_decoder", folder)
    return [smollm_step(1, 64)]


def smollm_q4_prompt(folder: Path) -> list[Feed]:
    for name in ("model.onnx", "data.json"):
        (folder / name).hardlink_to(folder.parent / "smollm_q4" / name)
    return [smollm_step(128, 0)]


class CausalChat(Chat):
    """Spells out the causal mask itself."""

    def attention_mask(self, tokens: Tensor, mask: Tensor) -> dict[str, Tensor]:
        new, total = tokens.shape[1], mask.shape[1]
        seen = (torch.arange(total) <= torch.arange(new)[:, None] + total - new) & (mask[:, None, None] > 0)
        return {"full_attention": torch.where(seen, 0.0, MASKED)}


def qwen(folder: Path) -> list[Feed]:
    """A small Qwen2 with tied embeddings, and Optimum's inputs, outputs and axis names."""
    config = hf.Qwen2Config(
        vocab_size=8000,
        hidden_size=512,
        intermediate_size=1408,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        initializer_range=0.08,
        attn_implementation="eager",
    )

    def step(batch: int, new: int, past: int) -> Feed:
        return decoder_step(ids(batch, new, 8000), past, layers=4, heads=2, head_size=64)

    axes = "batch_size", "sequence_length", "past_sequence_length", "total_sequence_length"
    save_chat(CausalChat(hf.Qwen2ForCausalLM(config)), step(2, 3, 5), folder, *axes)
    return [step(1, 1, 128), step(1, 64, 0), step(3, 2, 7)]


class Speaker(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, phonemes: Tensor, lengths: Tensor, scales: Tensor) -> Tensor:
        present = (torch.arange(phonemes.shape[1]) < lengths[:, None])[..., None].float()
        text = self.net.text_encoder(input_ids=phonemes, padding_mask=present, attention_mask=None, return_dict=True)
        present = present.transpose(1, 2)
        logs = self.net.duration_predictor(
            text.last_hidden_state.transpose(1, 2), present, None, reverse=True, noise_scale=scales[2]
        )
        durations = torch.ceil(torch.exp(logs) * present * scales[1])
        totals = torch.clamp_min(durations.sum([1, 2]), 1).long()
        frames = torch.arange(totals.max())
        voiced = (frames < totals[:, None])[:, None].float()
        reached = (frames < torch.cumsum(durations, -1).transpose(1, 2)).float()
        alignment = (reached - nn.functional.pad(reached, [0, 0, 1, 0])[:, :-1]).transpose(1, 2)
        mean, log_spread = ((alignment @ t).transpose(1, 2) for t in (text.prior_means, text.prior_log_variances))
        latent = self.net.flow(
            mean + torch.randn_like(mean) * torch.exp(log_spread) * scales[0], voiced, None, reverse=True
        )
        return self.net.decoder(latent * voiced, None).unsqueeze(1)


def vits(folder: Path) -> list[Feed]:
    """Text to speech with Piper's inputs. It draws noise of a size that it predicts; the data sets scale that by 0."""
    config = hf.VitsConfig(
        vocab_size=100,
        hidden_size=96,
        num_hidden_layers=2,
        ffn_dim=256,
        flow_size=96,
        spectrogram_bins=65,
        upsample_initial_channel=128,
        upsample_rates=[8, 8, 4],
        upsample_kernel_sizes=[16, 16, 8],
        resblock_kernel_sizes=[3, 5],
        resblock_dilation_sizes=[[1, 2], [2, 6]],
        prior_encoder_num_flows=2,
        prior_encoder_num_wavenet_layers=2,
        posterior_encoder_num_wavenet_layers=1,
        duration_predictor_num_flows=3,
    )

    def sentence(length: int) -> Feed:
        return {
            "input": ids(1, length, 100),
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1.7, 0], np.float32),
        }

    axes = {
        "input": {0: "batch_size", 1: "phonemes"},
        "input_lengths": {0: "batch_size"},
        "output": {0: "batch_size", 3: "time"},
    }
    save(
        Speaker(hf.VitsModel(config)),
        sentence(30),
        folder,
        ["output"],
        dynamo=False,
        opset_version=15,
        dynamic_axes=axes,
    )
    write_tolerance(folder, {"relative_l2": 1e-3})
    return [sentence(40), sentence(11)]


def minilm_retrained(folder: Path) -> list[Feed]:
    """With minilm_retrained_again: one graph and two sets of weights, as after two rounds of fine-tuning."""
    net = minilm_net()
    for weight in net.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    return encoder(net, folder, dynamo=False)


def minilm_retrained_again(folder: Path) -> list[Feed]:
    torch.manual_seed(1)
    return minilm_retrained(folder)


SET = "jobs"
EXPORTERS = seeded(smollm_q4, smollm_q4_prompt, qwen, vits, minilm_retrained, minilm_retrained_again)
