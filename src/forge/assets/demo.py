"""A small story to try the pipeline on, with no key and no GPU."""

import json
from pathlib import Path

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
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise BadInput(f"{path} is not the demo's own. Choose another --out.")
    for path, text in files.items():
        write_atomic(path, text)
    lore, shots = files
    return lore, shots


def is_demo(out: Path) -> bool:
    return (lore := out / "lore.md").is_file() and lore.read_bytes() == LORE.encode()
