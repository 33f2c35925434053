"""Clears up after a cluster's worker, however that ends: it waits for its input to close."""

import os
import sys
from pathlib import Path

from forge.drill.stacks import closing
from forge.stack.layout import Layout, remove


def main() -> None:
    scratch = Path(sys.argv[1])
    # Ray kills a worker's children with it, so this must not be one.
    if os.fork():
        os._exit(0)
    sys.stdin.buffer.read()
    for folder in scratch.glob("home/.forge/stacks/*"):
        closing.discard(Layout(folder))
    remove(scratch)


if __name__ == "__main__":
    main()
