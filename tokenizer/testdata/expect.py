"""Usage: expect.py CASES FOLDER TOKENIZER...

Writes to FOLDER, for each tokenizer.json, a line of JSON with the library's answers to each of the cases.
"""

import json
import sys
from itertools import accumulate
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.models import BPE


def byte_offsets(encoding, texts, added):
    places = [[0, *accumulate(len(c.encode()) for c in text)] for text in texts]
    return [(0, 0) if text is None or added[i] else (places[text][start], places[text][end])
            for i, ((start, end), text) in enumerate(zip(encoding.offsets, encoding.sequence_ids))]


def load(path):
    """Where the library's model has special tokens of its own, text can spell them. So they get names that no text has."""
    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()
    if isinstance(tokenizer.model, BPE):
        return tokenizer, tokenizer
    file = json.loads(Path(path).read_text())
    model = file["model"]
    hidden = {t["content"]: "\U0010fffe" + t["content"] for t in file["added_tokens"] if t["special"]}
    if isinstance(model["vocab"], list):
        model["vocab"] = [[hidden.get(name, name), score] for name, score in model["vocab"]]
    else:
        model["vocab"] = {hidden.get(name, name): n for name, n in model["vocab"].items()}
        model["unk_token"] = hidden.get(model["unk_token"], model["unk_token"])
    guarded = Tokenizer.from_file(path)
    guarded.no_padding()
    guarded.model = Tokenizer.from_str(json.dumps(file)).model
    return tokenizer, guarded


cases = json.loads(Path(sys.argv[1]).read_text())
for number, path in enumerate(sys.argv[3:]):
    tokenizer, guarded = load(path)
    size = tokenizer.get_vocab_size()
    with open(Path(sys.argv[2]) / f"{number}.json", "w") as out:
        for case in cases:
            guarded.no_truncation()
            guarded.encode_special_tokens = False
            special = guarded.encode(case["Texts"][0], add_special_tokens=False).ids if case["Special"] else None
            if case["Limit"]:
                guarded.enable_truncation(case["Limit"])
            guarded.encode_special_tokens = True
            encoding = guarded.encode(*case["Texts"])
            drawn = [n % (size + 3) for n in case["Draws"] or []]
            answer = {
                "IDs": encoding.ids, "TypeIDs": encoding.type_ids, "Offsets": byte_offsets(encoding, case["Texts"], encoding.special_tokens_mask),
                "Text": tokenizer.decode(encoding.ids), "Special": special, "Drawn": drawn, "DrawnText": tokenizer.decode(drawn),
            }
            print(json.dumps(answer), file=out)
