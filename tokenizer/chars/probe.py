"""Usage: probe.py > characters.txt

Asks the tokenizers library what it believes of each character. Its stages rest on several
editions of Unicode, so no one table of Go's gives the same answers.
"""

from collections.abc import Iterable
from itertools import groupby

import regex
import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

ALL = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co"
PROPERTIES = "Alpha Upper Lower Han Emoji Emoji_Presentation Extended_Pictographic"
BREAKS = "Control Extend SpacingMark Prepend L V T LV"


def show(name: str, characters: Iterable[str]) -> None:
    codes = sorted(set(map(ord, characters)))
    runs = ([code for _, code in run] for _, run in groupby(enumerate(codes), lambda pair: pair[1] - pair[0]))
    print(name, *(f"{run[0]:x}-{run[-1]:x}" if len(run) > 1 else f"{run[0]:x}" for run in runs))


def matched(pattern: str) -> str:
    split = pre_tokenizers.Split(Regex(pattern + "+"), "removed", invert=True)
    return "".join(text for text, _ in split.pre_tokenize_str(ALL))


def removed(normalizer: normalizers.Normalizer) -> set[str]:
    return set(ALL) - set(normalizer.normalize_str(ALL))


def isolated(stage: pre_tokenizers.PreTokenizer) -> list[str]:
    """Returns the characters that a stage parts from the letters around them."""
    return [c for c in ALL if len(stage.pre_tokenize_str(f"a{c}a")) == 3]


def main() -> None:
    print(f"# Written by probe.py, from tokenizers {tokenizers.__version__}. A line is a name and its characters, in hexadecimal.")
    for name in f"{CATEGORIES} {PROPERTIES}".split():
        show(name, matched(rf"\p{{{name}}}"))
    show("Word", matched(r"\w"))
    show("Posix_Punct", matched("[[:punct:]]"))

    whitespace = pre_tokenizers.Whitespace()
    show("Whitespace_Word", (c for c in ALL if len(whitespace.pre_tokenize_str(f"a{c}a")) == 1))
    show("Digits_Digit", isolated(pre_tokenizers.Digits()))
    show("Bert_Punctuation", isolated(pre_tokenizers.Punctuation()))
    show("StripAccents_Mark", removed(normalizers.StripAccents()))
    clean = normalizers.BertNormalizer(True, False, False, False)
    show("Bert_Control", (c for c in removed(clean) if not clean.normalize_str(c)))
    accents = normalizers.BertNormalizer(False, False, True, False)
    show("Bert_Accent", (c for c in removed(accents) if not accents.normalize_str(c)))

    # The library does not show its grapheme clusters. Package regex has their classes.
    for name in [*(f"GCB={value}" for value in BREAKS.split()), "InCB=Consonant", "InCB=Linker", "InCB=Extend"]:
        show(name, regex.findall(rf"\p{{{name}}}", ALL))

    lowercase = normalizers.Lowercase()
    changes = (c + lowercase.normalize_str(c) for c in sorted(removed(lowercase)))
    print("lowercase", *(">".join(f"{ord(c):x}" for c in change) for change in changes))


if __name__ == "__main__":
    main()
