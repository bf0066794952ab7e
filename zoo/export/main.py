"""Writes sets of the zoo's test folders.

usage: main.py ZOO MODULE...

Each module here has an EXPORTERS by name, and the SET that they go in.
"""

import importlib
import sys
import warnings
from pathlib import Path

from layout import write_data_sets


def main(zoo: Path, modules: list[str]) -> None:
    warnings.simplefilter("ignore")
    for module in map(importlib.import_module, modules):
        for name, export in module.EXPORTERS.items():
            folder = zoo / module.SET / name
            folder.mkdir(parents=True)
            write_data_sets(folder, export(folder))
            print("exported", module.SET, name, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
