"""Open a still, an animated image, a video or a folder of frames, within limits."""

import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from forge.errors import BadInput
from forge.store import write_atomic

SUFFIXES = {
    "PNG": ".png",
    "JPEG": ".jpg",
    "WEBP": ".webp",
    "GIF": ".gif",
    "TIFF": ".tif",
    "BMP": ".bmp",
    "AVIF": ".avif",
    "PPM": ".ppm",
}
# By how the file starts, with FFmpeg's name for it. Left to guess, FFmpeg would follow a playlist.
VIDEOS = {
    ".mov": (rb"....(ftypqt|moov|mdat|wide)", "mov"),
    ".mp4": (rb"....ftyp(?!avi[fs]|hei|mif1)", "mov"),
    ".webm": (rb"\x1aE\xdf\xa3.*webm", "matroska"),
    ".mkv": (rb"\x1aE\xdf\xa3", "matroska"),
    ".avi": (rb"RIFF....AVI ", "avi"),
}
FRAME_SUFFIXES = {*SUFFIXES.values(), ".jpeg", ".tiff"}
MOST_PIXELS = 64_000_000
MOST_BYTES = 256 * 2**20
MOST_FRAMES = 2000
MOST_SHOT_PIXELS = 5_000_000_000
MISSING_SECONDS = 0.25  # of the length that a video states
WORKING_SIDE = 768

# Pillow warns at 89 megapixels, before Forge can refuse the image in its own words.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


class Unreadable(BadInput):
    """A picture that is missing, corrupt or too large."""


def frames(path: Path) -> Iterator[Image.Image]:
    """Each in turn, at working size."""
    pixels = 0
    with _explained(path):
        for number, frame in enumerate(_frames(path), 1):
            pixels += frame.width * frame.height
            if pixels > MOST_SHOT_PIXELS or number > MOST_FRAMES:
                raise _too_long(path)
            flat = _flattened(frame)
            flat.thumbnail((WORKING_SIDE, WORKING_SIDE), Image.Resampling.LANCZOS)
            yield flat


def first_frame(path: Path) -> Image.Image:
    return next(frames(path))


def frame_files(folder: Path) -> list[Path]:
    """In the order that people count: frame2 comes before frame10."""

    def natural(path: Path) -> list[str | int]:
        return [int(p) if n % 2 else p for n, p in enumerate(re.split(r"(\d+)", path.name.lower()))]

    files = (path for path in folder.iterdir() if path.suffix.lower() in FRAME_SUFFIXES)
    return sorted((path for path in files if not path.name.startswith(".")), key=natural)


def suffix(path: Path) -> str:
    """The ending that fits what the file holds, whatever it is called. A folder has none."""
    if path.is_dir():
        for frame in _checked_frames(path):
            with _opened(frame):
                pass
        return ""
    if video := _video_suffix(path):
        return video
    with _opened(path) as image:
        return SUFFIXES.get(image.format or "", ".jpg")  # A camera's JPEG opens as MPO.


def copy(picture: Path, target: Path) -> None:
    if picture.is_file():
        write_atomic(target, picture.read_bytes())
        return
    for frame in frame_files(picture):
        write_atomic(target / frame.name, frame.read_bytes())


def digest_of(picture: Path) -> str:
    digest = hashlib.sha256()
    try:
        for file in frame_files(picture)[: MOST_FRAMES + 1] if picture.is_dir() else [picture]:
            if file.is_file() and file.stat().st_size <= MOST_BYTES:
                digest.update(file.read_bytes())
    except OSError:
        return "unreadable"  # The audit will say why.
    return digest.hexdigest()


def encoded(image: Image.Image, kind: str = "PNG") -> bytes:
    file = io.BytesIO()
    image.save(file, kind, quality=88)
    return file.getvalue()


def _too_long(path: Path) -> Unreadable:
    return Unreadable(f"{path} is over {MOST_FRAMES} frames or 5 gigapixels. Split it.")


def _checked_frames(folder: Path) -> list[Path]:
    with _explained(folder):
        files = frame_files(folder)
    if not files:
        raise Unreadable(f"The folder {folder} holds no frames (PNG, JPEG, WebP and the like).")
    if len(files) > MOST_FRAMES:
        raise _too_long(folder)
    return files


def _frame_count(image: Image.Image) -> int:
    """A TIFF's pages take time with the square of their number, so only enough are counted."""
    if image.format != "TIFF":
        return getattr(image, "n_frames", 1)
    return sum(1 for _ in islice(ImageSequence.Iterator(image), MOST_FRAMES + 1))


def _video_suffix(path: Path) -> str:
    _require_file(path)
    with _explained(path), path.open("rb") as file:
        start = file.read(64)
    return next((it for it, (sign, _) in VIDEOS.items() if re.match(sign, start, re.DOTALL)), "")


def _video_frames(path: Path, container: str) -> Iterator[Image.Image]:
    try:
        import av
    except ImportError:
        extra = "In Forge's clone, run: pip install '.[video]'"
        raise Unreadable(f"{path} is a video, which takes an extra. {extra}") from None
    with path.open("rb") as file, av.open(file, "r", format=container) as video:
        if not video.streams.video:
            raise Unreadable(f"{path} holds no picture, only sound.")
        stream, count, end = video.streams.video[0], 0, 0.0
        if (pixels := stream.codec_context.width * stream.codec_context.height) > MOST_PIXELS:
            raise Image.DecompressionBombError(path)
        for packet in (it for it in video.demux() if it.size):
            count += packet.stream is stream
            end = max(
                end,
                float(
                    ((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base
                ),
            )
            if count > MOST_FRAMES or count * pixels > MOST_SHOT_PIXELS:
                raise _too_long(path)
        if not count or end + MISSING_SECONDS < (video.duration or 0) / av.time_base:
            raise Unreadable(f"{path} is corrupt: it ends before its last frame.")
    with path.open("rb") as file, av.open(file, "r", format=container) as video:
        for number, frame in enumerate(video.decode(video=0), 1):
            if frame.is_corrupt:
                raise Unreadable(f"{path} is corrupt at frame {number}.")
            yield frame.to_image().rotate(frame.rotation, expand=True)


def _frames(path: Path) -> Iterator[Image.Image]:
    if path.is_dir():
        for file in _checked_frames(path):
            with _opened(file) as image:
                image.load()
                yield image
        return
    if video := _video_suffix(path):
        yield from _video_frames(path, VIDEOS[video][1])
        return
    with _opened(path) as image:
        if image.format == "MPO":  # Its further frames are previews and depth maps.
            yield image
            return
        with _opened(path) as again:
            count = _frame_count(again)
        if count > MOST_FRAMES or count * image.width * image.height > MOST_SHOT_PIXELS:
            raise _too_long(path)
        for frame in ImageSequence.Iterator(image):
            _require_size(frame, path)
            yield frame


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise Unreadable(f"There is no image at {path}.")
    if path.stat().st_size > MOST_BYTES:
        raise Unreadable(f"{path} is too large: the limit is {MOST_BYTES // 2**20} MB.")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    _require_file(path)
    Image.init()
    formats = [name for name in SUFFIXES if name in Image.OPEN]
    with _explained(path), Image.open(path, formats=formats) as image:
        _require_size(image, path)
        yield image


def _require_size(image: Image.Image, path: Path) -> None:
    if image.width * image.height > MOST_PIXELS:
        raise Image.DecompressionBombError(path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Image.DecompressionBombError:
        limit = MOST_PIXELS // 10**6
        raise Unreadable(f"{path} is too large: the limit is {limit} megapixels.") from None
    except UnidentifiedImageError:
        kinds = ", ".join([*SUFFIXES, *(it[1:].upper() for it in VIDEOS)])
        raise Unreadable(f"{path} is corrupt, or is not {kinds}.") from None
    except Exception as error:  # Pillow's decoders raise nearly anything on a damaged file.
        raise Unreadable(f"{path} is corrupt: {error}.") from None


def _flattened(frame: Image.Image) -> Image.Image:
    """Upright 8-bit RGB, with grey behind what is transparent."""
    frame = ImageOps.exif_transpose(frame)
    if frame.mode.startswith("I"):  # 16 bits, which a plain conversion would clip to white
        frame = frame.convert("I").point(lambda value: value / 257)
    if not frame.has_transparency_data:
        return frame.convert("RGB")
    backdrop = Image.new("RGBA", frame.size, (128, 128, 128, 255))
    return Image.alpha_composite(backdrop, frame.convert("RGBA")).convert("RGB")
