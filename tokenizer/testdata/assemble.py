"""Usage: assemble.py CORPUS T5 FOLDER

Writes small tokenizers to FOLDER: one in the shape of each published family, and others for the stages that
those leave out. CORPUS is a JSON list of texts to train on, and T5 a tokenizer.json with a character map.
"""

import json
import sys
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, models, trainers
from tokenizers import decoders as D
from tokenizers import normalizers as N
from tokenizers import pre_tokenizers as P
from tokenizers import processors as T

corpus = json.loads(Path(sys.argv[1]).read_text())
charsmap = Tokenizer.from_file(sys.argv[2]).normalizer
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
BYTES = [f"<0x{b:02X}>" for b in range(256)]
TEMPLATE = T.TemplateProcessing(single="<s> $A </s>", pair="<s> $A </s> </s> $B:1 </s>:2", special_tokens=[("<s>", 0), ("</s>", 2)])
MASK = AddedToken("<mask>", lstrip=True, special=True)


def bpe(alphabet=(), limit=400, **options):
    affixes = {key: value for key, value in options.items() if key.endswith("fix")}
    return models.BPE(**options), trainers.BpeTrainer(
        vocab_size=1500, special_tokens=SPECIAL, initial_alphabet=list(alphabet), limit_alphabet=limit, show_progress=False, **affixes)


def byte_bpe(**options):
    return bpe(P.ByteLevel.alphabet(), **options)


def unigram():
    return models.Unigram(), trainers.UnigramTrainer(
        vocab_size=1500, special_tokens=SPECIAL, unk_token="<unk>", max_piece_length=8, n_sub_iterations=1, show_progress=False)


def wordpiece(prefix="##", **options):
    return models.WordPiece(unk_token="<unk>", **options), trainers.WordPieceTrainer(
        vocab_size=1500, special_tokens=SPECIAL, continuing_subword_prefix=prefix, limit_alphabet=400, show_progress=False)


def wordlevel():
    return models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(vocab_size=1500, special_tokens=SPECIAL, show_progress=False)


def byte_fallback(file, tokens=BYTES):
    model = file["model"]
    model["byte_fallback"] = True
    for token in tokens:
        if model["type"] == "BPE":
            model["vocab"][token] = len(model["vocab"])
        else:
            model["vocab"].append([token, 0.0])


def shuffle_merges(file):
    """Ranks a merge before those that make its parts, as conversions from other formats do."""
    byte_fallback(file)
    model = file["model"]
    splits = [[t[:i], t[i:]] for t in model["vocab"] for i in range(1, len(t)) if t[:i] in model["vocab"] and t[i:] in model["vocab"]]
    model["merges"] = splits[1::3] + splits[::-3] + splits[::2]


def older(file):
    del file["model"]["type"]
    file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]


def save(name, model, normalizers=(), splits=(), processor=None, decoders=(), added=(), edit=None, training_splits=None):
    tokenizer = Tokenizer(model[0])
    if normalizers:
        tokenizer.normalizer = N.Sequence(list(normalizers))
    tokenizer.pre_tokenizer = P.Sequence(list(training_splits or splits))
    tokenizer.train_from_iterator(corpus, model[1])
    tokenizer.pre_tokenizer = P.Sequence(list(splits))
    if processor:
        tokenizer.post_processor = processor
    if decoders:
        tokenizer.decoder = D.Sequence(list(decoders))
    tokenizer.add_tokens(list(added))
    file = json.loads(tokenizer.to_str())
    if edit:
        edit(file)
    if "merges" in file["model"]:  # with these, the library would let text spell a special token
        file["model"]["merges"] = [pair for pair in file["model"]["merges"] if "".join(pair).replace(" ", "") not in SPECIAL]
    (Path(sys.argv[3]) / name).mkdir()
    (Path(sys.argv[3]) / name / "tokenizer.json").write_text(json.dumps(file))


def split(pattern, behavior="isolated", invert=False):
    return P.Split(Regex(pattern), behavior, invert)


def byte_level(name, splits, processor=None, normalizers=(), added=(), **options):
    save(name, byte_bpe(**options), normalizers, splits, processor, [D.ByteLevel()], added)


WORDS, SPELL = P.ByteLevel(add_prefix_space=False), P.ByteLevel(add_prefix_space=False, use_regex=False)
SPACES = [AddedToken(" " * n, normalized=True) for n in range(2, 9)]
LLAMA = [D.Replace("▁", " "), D.ByteFallback(), D.Fuse(), D.Strip(" ", 1, 0)]
SENTENCEPIECE = {"unk_token": "<unk>", "fuse_unk": True}

save("gpt2", byte_bpe(), splits=[WORDS], processor=T.ByteLevel(trim_offsets=False), decoders=[D.ByteLevel()], edit=older)
byte_level("roberta", [WORDS], T.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False), added=[MASK])
byte_level("bart", [P.ByteLevel()], T.RobertaProcessing(("</s>", 2), ("<s>", 0)), added=[MASK])
byte_level("neox", [WORDS], T.ByteLevel(), [N.NFC()], SPACES)
byte_level("modernbert", [WORDS], TEMPLATE, [N.NFC()], [MASK, *SPACES])
byte_level("whisper", [WORDS], T.Sequence([T.ByteLevel(), TEMPLATE]), [N.NFKC()], [AddedToken("<|0.00|>"), AddedToken("<|en|>", special=True)])
byte_level("falcon", [P.Punctuation("contiguous"), WORDS, P.Digits(), split("[0-9][0-9][0-9]")])
byte_level("bloom", [split(r" ?[^(\s|[.,!?…。，、।۔،])]+"), SPELL])
byte_level("deepseek", [split("[\r\n]"), split(r"\s?[A-Za-zµÀ-ÖØ-öø-ƺ𐐀-𐑏]+"), split(r"\s?[!-/:-~！-／：-～‘-‟　-。]+"), split(r"\s+$"),
                        split("[一-龥ࠀ-一가-퟿]+"), P.Digits(True), SPELL])
byte_level("o200k", [split(r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'re)?|"
                           r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'re)?|"
                           r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+", "removed", True), SPELL], ignore_merges=True)
byte_level("possessive", [split(r"'(?i:[sdmt]|ll|ve|re)|[\p{Han}]+|[^\r\n\p{L}\p{N}]?+[\p{L}&&[^\p{Han}]]++|\p{N}{1,3}+|"
                                r" ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"), SPELL])
byte_level("thousands", [split(r"\d{1,3}(?=(?:\d{3})*\b)"), split(r"(?<=\p{Ll})(?=\p{Lu})|(?<![.!?] |\A)\b[[:upper:]]\w*?e"), WORDS])
byte_level("digits", [split(r"\p{Nd}{1,510}(?=(?>\p{Nd}{3})*(?:\P{Nd}|$))|\G\p{Nd}{3}"), split(r"\A\p{Nd}{1,2}(?=\p{Nd}{3}+\z)"), WORDS])
save("smollm", bpe(limit=150), splits=[P.Digits(True), WORDS], decoders=[D.ByteLevel()])
save("clip", byte_bpe(end_of_word_suffix="</w>", unk_token="<unk>"), [N.NFC(), N.Replace(Regex(r"\s+"), " "), N.Lowercase()],
     [split(r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+", "removed", True), WORDS],
     T.RobertaProcessing(("</s>", 2), ("<s>", 0), False, False), [D.ByteLevel()], [AddedToken("<|start|>", normalized=True, special=True)])
save("gpt", bpe(end_of_word_suffix="</w>", unk_token="<unk>"), [N.BertNormalizer()], [P.BertPreTokenizer()], decoders=[D.BPEDecoder()])
save("prefixes", bpe(continuing_subword_prefix="##", end_of_word_suffix="</w>", **SENTENCEPIECE), splits=[P.Whitespace()], decoders=[D.WordPiece(cleanup=False)])
save("llama2", bpe(**SENTENCEPIECE), [N.Prepend("▁"), N.Replace(" ", "▁")], [], TEMPLATE, LLAMA,
     [AddedToken("<PRE>", normalized=True), AddedToken("<|end|>", rstrip=True)], byte_fallback, [P.Split("▁", "merged_with_next")])
save("mistral", bpe(**SENTENCEPIECE), [], [P.Metaspace(prepend_scheme="first", split=False)], TEMPLATE, LLAMA, [AddedToken("[INST]")], shuffle_merges)
save("some_bytes", bpe(**SENTENCEPIECE), [N.Strip(), N.NFKD()], [P.Digits(), P.Metaspace(prepend_scheme="first")], None,
     [D.ByteFallback(), D.Metaspace()], edit=lambda file: byte_fallback(file, BYTES[:0xE8]))
save("nllb", bpe(**SENTENCEPIECE), [charsmap, N.Replace(Regex(" {2,}"), " ")], [P.Metaspace()], TEMPLATE, [D.Metaspace()])
save("xlmr", unigram(), [charsmap, N.Strip(left=False), N.Replace(Regex(" {2,}"), "▁")], [P.Metaspace()], TEMPLATE, [D.Metaspace()], [MASK])
save("albert", unigram(), [N.Replace("``", '"'), N.Replace("''", '"'), N.NFKD(), N.StripAccents(), N.Lowercase(), charsmap],
     [P.WhitespaceSplit(), P.Metaspace()], TEMPLATE, [D.Metaspace()], [MASK])
save("umt5", unigram(), [N.Nmt(), N.NFKC()], [P.UnicodeScripts(), P.Metaspace(prepend_scheme="never")], None,
     [D.ByteFallback(), D.Metaspace(prepend_scheme="never")], edit=byte_fallback)
save("cased", wordpiece(), [N.BertNormalizer(lowercase=False)], [P.BertPreTokenizer()], T.BertProcessing(("</s>", 2), ("<s>", 0)), [D.WordPiece()])
save("accents", wordpiece("@@", max_input_chars_per_word=9), [N.BertNormalizer(False, False, False, True)], [P.Whitespace()], None, [D.WordPiece("@@")],
     [AddedToken("THE", single_word=True), AddedToken("in", single_word=True, lstrip=True, rstrip=True, normalized=False), AddedToken("é")])
save("bytes", wordpiece(), [N.NFD(), N.ByteLevel()], [P.FixedLength(7)], T.ByteLevel(), [D.WordPiece(), D.ByteLevel()])
save("words", wordlevel(), [N.Replace(Regex(r"(?i)[aé]\B|^\t"), "")], [P.CharDelimiterSplit(" "), P.Punctuation("removed")])
save("wav2vec", wordlevel(), [N.Replace(" ", "|")], [P.Split("", "isolated")], None, [D.CTC("e")])
for behavior in ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]:
    for invert in [False, True]:
        save(f"{behavior}_{invert}", wordlevel(), splits=[split(r"[ .e]|\b(?=t)", behavior, invert)], decoders=[D.Replace(Regex("[aeiou]+"), "_")])
