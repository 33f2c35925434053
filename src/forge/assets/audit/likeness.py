"""How alike two pictures of a character are, by two pretrained image models on the CPU."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

from PIL import Image

from forge.assets import pictures
from forge.errors import BadInput, CannotJudge
from forge.store import read_json, write_json

# Each with its share of the score, and the mean and spread of the colours that it was trained on.
# DINOv2 tells one dog or toy from another, and SigLIP one face from another; neither does both.
MODELS = {
    "facebook/dinov2-small": (0.25, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "google/siglip-base-patch16-224": (0.75, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
}
SIDE = 224
# benchmarks/identity.py measures what this catches.
ALIKE = 0.66
TYPICAL_SHOTS = 3
# Where a character may be, in quarters of the picture: in all of it, a half, or a half of that.
Window = tuple[int, int, int, int]
WINDOWS: list[Window] = [
    (0, 0, 4, 4),
    *((left, 0, left + 2, 4) for left in (1, 0, 2)),
    *((left, top, left + 2, top + 2) for top, left in product((1, 0, 2), repeat=2)),
]
NOT_INSTALLED = "Comparing characters takes an extra. In Forge's clone: pip install '.[identity]'"


def installed() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


class Likeness:
    """What the models make of a picture is kept in `folder`, so each is looked at once."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._models: dict[str, Any] = {}
        self._of_files: dict[str, list[float]] = {}

    def score(self, picture: Image.Image, references: Sequence[Path]) -> float:
        """At most 1, by the nearest reference. It looks at parts until one is alike."""
        known, best = [self.of_file(it) for it in references], -1.0
        for window in WINDOWS:
            own = self._vector(picture, window)
            if (best := max(best, *(_dot(own, it) for it in known))) >= ALIKE:
                break
        return int(best * 100 + 1e-6) / 100

    def of_file(self, path: Path) -> list[float]:
        if (digest := pictures.digest_of(path)) not in self._of_files:
            self._of_files[digest] = self._vector(pictures.first_frame(path))
        return self._of_files[digest]

    def _vector(self, picture: Image.Image, window: Window = WINDOWS[0]) -> list[float]:
        (left, top, right, bottom), (x, y) = window, (it / 4 for it in picture.size)
        box = left * x, top * y, right * x, bottom * y
        small = picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box)
        digest = hashlib.sha256(repr(MODELS).encode() + small.tobytes()).hexdigest()[:32]
        with suppress(BadInput, TypeError, ValueError):
            return [float(it) for it in read_json(self._folder / f"{digest}.json")]
        with self._lock:
            vector = self.embed(small)
        write_json(self._folder / f"{digest}.json", vector)
        return vector

    def embed(self, picture: Image.Image) -> list[float]:
        """Of length 1, so that the product of two is the models' weighted cosine."""
        import torch

        levels = torch.frombuffer(bytearray(picture.tobytes()), dtype=torch.uint8)
        colours, vector = levels.view(1, SIDE, SIDE, 3) / 255, []
        for name, (share, mean, spread) in MODELS.items():
            given = ((colours - torch.tensor(mean)) / torch.tensor(spread)).permute(0, 3, 1, 2)
            with torch.inference_mode():
                seen = self._model(name)(pixel_values=given).pooler_output[0]
            vector += (seen / seen.norm() * share**0.5).tolist()
        return [round(it, 5) for it in vector]

    def _model(self, name: str) -> Any:
        if name not in self._models:
            from transformers import AutoModel, logging

            logging.set_verbosity_error()
            logging.disable_progress_bar()
            try:
                model = AutoModel.from_pretrained(name, use_safetensors=True).eval()
            except OSError as error:
                raise CannotJudge(f"Cannot load the image model {name}: {error}") from None
            self._models[name] = getattr(model, "vision_model", model)
        return self._models[name]


def typical(likeness: Likeness, images: Sequence[Path]) -> list[Path]:
    """The few that are most like the rest."""
    vectors = {it: likeness.of_file(it) for it in images}
    middle = [sum(column) for column in zip(*vectors.values(), strict=True)]
    return sorted(vectors, key=lambda it: (-_dot(vectors[it], middle), it))[:TYPICAL_SHOTS]


def _dot(one: Sequence[float], other: Sequence[float]) -> float:
    return sum(a * b for a, b in zip(one, other, strict=True))
