"""How alike texts are in meaning, by a small pretrained model that runs on the CPU."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from forge import home
from forge.errors import BadInput

MODEL, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
FILES = WEIGHTS, TOKENS = "onnx/model_quantized.onnx", "tokenizer.json"
CHOICE = "FORGE_LESSONS_MODEL"
MOST_TOKENS = 160
RETRY_SECONDS = 86_400
T = TypeVar("T")


def folder() -> Path | None:
    """Where the model is, if it is here and wanted."""
    if (chosen := os.environ.get(CHOICE)) == "none":
        return None
    place = Path(chosen).expanduser() if chosen else _own() / "model"
    if all((place / name).is_file() for name in FILES):
        return place
    if chosen:
        raise BadInput(f"{CHOICE}: {place} lacks {' or '.join(FILES)}. Copy them from {MODEL}.")
    return None


def is_wanting(*, again: bool = False) -> bool:
    """Whether to download it. After a failure, that waits for a day."""
    if os.environ.get(CHOICE) or folder():
        return False
    tried = _own() / "tried"
    return again or not tried.exists() or time.time() - tried.stat().st_mtime > RETRY_SECONDS


def download() -> None:
    tried = _own() / "tried"
    try:
        tried.parent.mkdir(parents=True, exist_ok=True)
        tried.touch()
        _tell(f"Downloading {MODEL} (23 MB), to match lessons by their meaning.")
        from huggingface_hub import hf_hub_download

        for name in FILES:
            hf_hub_download(MODEL, name, revision=REVISION, local_dir=_own() / "model", token=False)
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        _tell(f"That failed ({type(error).__name__}), so lessons are matched by their words alone.")


def or_words(find: Callable[[Path | None], T]) -> T:
    """What `find` gives with the model, or else without: a broken one must lose no occurrence."""
    try:
        return find(folder())
    except BadInput as error:
        _tell(f"Lessons are matched by their words alone. {error}")
        return find(None)


def cosines(place: Path, text: str, others: Iterable[str]) -> list[float]:
    # Starting a thread for each core takes longer than all that they would do here.
    unset = "OPENBLAS_NUM_THREADS" not in os.environ
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import numpy

    if unset:
        del os.environ["OPENBLAS_NUM_THREADS"]
    embed = _embedder(place)
    ours, *theirs = (numpy.frombuffer(it, "f4") for it in [embed(text), *_kept([*others], place)])
    return [float(ours @ it) for it in theirs]


def _tell(line: str) -> None:
    print(line, file=sys.stderr)  # noqa: T201


def _own() -> Path:
    return home.cache() / "lessons-meaning" / REVISION[:12]


def _kept(texts: Sequence[str], place: Path) -> list[bytes]:
    """Their vectors. The store only saves time, so it may be locked, damaged or read-only."""
    embed = _embedder(place)
    with suppress(OSError, sqlite3.Error):
        _own().mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(_own() / "vectors.db", timeout=0.2)) as db, db:
            db.execute("create table if not exists vectors (key blob primary key, vector blob)")
            keys = [sha256(f"{place} {it}".encode(errors="replace")).digest() for it in texts]
            query = f"select * from vectors where key in ({','.join('?' * len(keys))})"
            found = dict(db.execute(query, keys))
            new = {key: embed(it) for key, it in zip(keys, texts, strict=True) if key not in found}
            db.executemany("replace into vectors values (?, ?)", new.items())
            return [(found | new)[key] for key in keys]
    return list(map(embed, texts))


@cache
def _embedder(place: Path) -> Callable[[str], bytes]:
    import numpy
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        tokenizer = Tokenizer.from_file(str(place / TOKENS))
        session = onnxruntime.InferenceSession(place / WEIGHTS, options, ["CPUExecutionProvider"])
    except Exception as error:  # Neither library has a class of its own for this.
        raise BadInput(f"The model in {place} cannot be read: {error}. Delete it.") from None
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)

    def embed(text: str) -> bytes:
        said = text[: MOST_TOKENS * 20].encode(errors="replace").decode()
        ids = numpy.array([tokenizer.encode(said).ids], "int64")
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, given)[0][0].mean(axis=0)
        return bytes(mean / numpy.linalg.norm(mean))

    return embed
