"""A small story to try the pipeline on, with no key and no GPU."""

import json
import os
from pathlib import Path

from forge.assets.own_files import make_folder
from forge.errors import BadInput
from forge.store import write_atomic

LORE = """\
# The Salt Road

## Character: Mara
- **Eyes:** green
- **Hair:** red
- **Outfit:** yellow coat

## Character: Tobin
- **Eyes:** brown
- **Hair:** black
- **Outfit:** blue jacket

## Location: The Crypt
- **Lighting:** dark, one candle
"""
MARA = "Mara with green eyes and red hair, in a yellow coat"
TOBIN = "Tobin with brown eyes and black hair, in a blue jacket"
SHOTS = [
    {"shot_id": "harbour", "prompt": f"{MARA}, at the harbour"},
    {
        "shot_id": "forest",
        "prompt": "Mara with blue eyes and red hair, in a yellow coat, in a forest",
    },
    {"shot_id": "cellar", "prompt": f"{TOBIN}, in a cellar"},
    {"shot_id": "crypt", "prompt": f"{TOBIN}, in the crypt"},
    {"shot_id": "chase", "prompt": f"{TOBIN}, running through the market"},
    {
        "shot_id": "ball",
        "prompt": "Mara with green eyes and red hair, in a purple gown, in a garden",
        "overrides": {"Mara": {"outfit": "purple gown"}},
    },
    {"shot_id": "storm", "prompt": f"{MARA}, in a storm"},
    {"shot_id": "eclipse", "prompt": f"{MARA}, under an eclipse"},
]


def write_demo(out: Path) -> tuple[Path, Path]:
    """The lore and the shots, as files to start one's own from. It overwrites no one's work."""
    files = {
        out / "lore.md": LORE,
        out / "shots.jsonl": "".join(json.dumps(shot) + "\n" for shot in SHOTS),
    }
    if out.is_file():
        raise BadInput(f"--out {out} is a file. Name a folder.")
    if (out / "batch.json").exists() and not any(_holds(*it) for it in files.items()):
        raise BadInput(f"{out} holds a batch that is not the demo's. Choose another --out.")
    for path, text in files.items():
        if os.path.lexists(path) and not _holds(path, text):
            raise BadInput(f"{path} is not the demo's own. Choose another --out.")
    make_folder(out)
    for path, text in files.items():
        if not path.exists():
            write_atomic(path, text)
    lore, shots = files
    return lore, shots


def is_demo(out: Path) -> bool:
    return _holds(out / "lore.md", LORE)


def _holds(path: Path, text: str) -> bool:
    own = text.encode()
    return path.is_file() and path.stat().st_size == len(own) and path.read_bytes() == own
