"""Usage: expect.py FOLDER SPEECH.wav

FOLDER holds the three graphs of the zoo's small Whisper. This adds what a real one comes with, a
speech.wav of two stretches, and expected.json: what transformers and ONNX Runtime make of it.
"""

import json
import sys
import wave
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers.models.whisper.feature_extraction_whisper import WhisperFeatureExtractor

VOCABULARY, SECONDS, MAX_LENGTH = 12000, 10, 24
SPECIAL = ["<|endoftext|>", "<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def toy_tokenizer() -> Tokenizer:
    """Has a word for each token, and the special ones last, as Whisper's does."""
    words = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "Ġw"]
    words += [f"Ġw{n}" for n in range(len(words), VOCABULARY - len(SPECIAL))]
    numbers = {word: n for n, word in enumerate(words)}
    tokenizer = Tokenizer(models.BPE(numbers, [("Ġ", "w")], continuing_subword_prefix="", end_of_word_suffix=""))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<|startoftranscript|> <|notimestamps|> $A <|endoftext|>",
        pair="<|startoftranscript|> <|notimestamps|> $A $B:1 <|endoftext|>:1",
        special_tokens=[(name, tokenizer.token_to_id(name)) for name in SPECIAL])
    return tokenizer


def run(path: Path, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    session = InferenceSession(path)
    results = session.run(None, {port.name: values[port.name] for port in session.get_inputs()})
    return {port.name.replace("present", "past_key_values"): x for port, x in zip(session.get_outputs(), results)}


def greedy(folder: Path, features: np.ndarray, suppressed: list[int]) -> list[int]:
    end, *prompt = range(VOCABULARY - len(SPECIAL), VOCABULARY)
    heard = run(folder / "encoder_model.onnx", {"input_features": features})["last_hidden_state"]
    values = run(folder / "decoder_model.onnx", {"input_ids": np.array([prompt]), "encoder_hidden_states": heard})
    tokens: list[int] = []
    while len(prompt) + len(tokens) < MAX_LENGTH:
        logits = values["logits"][0, -1]
        logits[suppressed] = -np.inf
        if logits.argmax() == end:
            break
        tokens.append(int(logits.argmax()))
        values |= run(folder / "decoder_with_past_model.onnx", values | {"input_ids": np.array([tokens[-1:]])})
    return tokens


def main(folder: Path, speech: Path) -> None:
    with wave.open(str(speech)) as source, wave.open(str(folder / "speech.wav"), "wb") as copy:
        samples = np.frombuffer(source.readframes(source.getnframes()), np.int16)
        samples = np.resize(samples, 16000 * SECONDS * 3 // 2)
        copy.setparams(source.getparams())
        copy.writeframes(samples.tobytes())
    extractor = WhisperFeatureExtractor(chunk_length=SECONDS)
    stretches = [extractor(x / 32768, sampling_rate=16000, return_tensors="np").input_features
                 for x in np.split(samples, [extractor.n_samples])]
    suppressed = [*greedy(folder, stretches[0], [])[:1], *range(256)]  # a favourite, and bytes that are not text
    tokenizer = toy_tokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    files = {
        "preprocessor_config": {"feature_size": extractor.feature_size, "nb_max_frames": extractor.nb_max_frames},
        "generation_config": {"is_multilingual": True, "max_length": MAX_LENGTH, "suppress_tokens": suppressed},
        "expected": {
            "features": stretches[0].ravel().tolist(),
            "lines": [tokenizer.decode(greedy(folder, x, suppressed)).strip() for x in stretches],
        },
    }
    for name, contents in files.items():
        (folder / f"{name}.json").write_text(json.dumps(contents))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
