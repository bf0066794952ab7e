"""Usage: clock.py TOKENIZER TEXTS RESULT

Writes the processor's seconds that the library takes for a JSON list of texts, on one thread, at its best of three.
"""

import json
import sys
import time
from pathlib import Path

from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file(sys.argv[1])
texts = json.loads(Path(sys.argv[2]).read_text())


def seconds():
    start = time.process_time()
    for text in texts:
        tokenizer.encode(text)
    return time.process_time() - start


Path(sys.argv[3]).write_text(str(min(seconds() for _ in range(3))))
