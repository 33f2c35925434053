"""Every part of a clip is looked at, whether it is a video, an animation or a folder."""

import shlex
import sys
from pathlib import Path

import av
import pytest
from PIL import Image, ImageEnhance, ImageFilter

from forge.assets import ContinuityAuditor, pictures
from forge.errors import BadInput
from tests.assets.studio import LORE, MARA, RUN, looking, portrait, saved, shots

CODECS = {
    ".mp4": "libx264",
    ".mov": "libx264",
    ".mkv": "libx264",
    ".webm": "libvpx",
    ".avi": "mpeg4",
}
GOOD = portrait().reduce(2)
BLURRED = GOOD.filter(ImageFilter.GaussianBlur(3))
# Of about the same brightness, and small, so that the tone of the frame hardly moves.
OTHER_COAT = portrait(MARA.replace("yellow", "orange")).reduce(2)


def clip(path, frames, **options):
    if not path.suffix:
        path.mkdir()
        for number, frame in enumerate(frames):
            frame.save(path / f"{number}.bmp")
        return path
    with av.open(path, "w", options=options) as video:
        stream = video.add_stream(CODECS[path.suffix], 12, bit_rate=4_000_000)
        stream.codec_context.width, stream.codec_context.height = frames[0].size
        for frame in (*map(av.VideoFrame.from_image, frames), None):
            video.mux(stream.encode(frame))
    return path


def spoiled(frame, first=5, last=8, count=12):
    return [frame if first <= number <= last else GOOD for number in range(1, count + 1)]


@pytest.mark.parametrize("ending", ["", *CODECS])
def test_blur_in_the_middle_is_found_in_every_format(tmp_path, ending):
    audit = ContinuityAuditor().audit_asset
    assert audit(good := clip(tmp_path / f"good{ending}", [GOOD] * 12)).is_consistent
    assert pictures.suffix(good.rename(tmp_path / "named.png")) == ending
    report = audit(clip(tmp_path / f"bad{ending}", spoiled(BLURRED))).mismatch_report
    assert report == "The shot is blurred in 4 of 12 frames, from frame 5 to frame 8."


@pytest.mark.parametrize(("first", "last", "count"), [(5, 8, 12), (2, 2, 12), (41, 42, 100)])
def test_a_wrong_coat_is_found_wherever_it_shows(tmp_path, configure, first, last, count):
    configure(vision=looking)
    path = clip(tmp_path / "a.mp4", spoiled(OTHER_COAT, first, last, count))
    audit = ContinuityAuditor(LORE).audit_asset(path, MARA)
    assert audit.error_category == "Temporal" and "yellow coat" in audit.mismatch_report
    assert any(f"by frame {it}." in audit.mismatch_report for it in range(first, last + 1))


def test_a_cut_is_no_fault_but_frames_that_go_dark_are(tmp_path):
    audit = ContinuityAuditor().audit_asset
    other = ImageEnhance.Brightness(GOOD.rotate(180)).enhance(0.7)
    assert audit(clip(tmp_path / "cut", spoiled(other, 7, 12))).is_consistent
    for first in (1, 5, 9):
        dark = clip(tmp_path / str(first), spoiled(Image.new("RGB", GOOD.size), first, first + 3))
        assert audit(dark).error_category == "Temporal"


def test_someone_may_leave_a_clip_and_it_says_how_much_a_model_saw(tmp_path, configure):
    counts = iter(["One.", "One.", "One.", "None.", "None."])
    configure(vision=lambda it: next(counts) if "people" in it.text else looking(it))
    auditor = ContinuityAuditor(LORE)
    seen = auditor.inspect(clip(tmp_path / "a.mp4", [GOOD] * 12), MARA, auditor.canon(MARA))
    assert seen.audit.is_consistent and seen.notes == ("Models saw 5 of its 12 frames.",)


def test_a_program_can_render_a_video(forge, tmp_path):
    made = clip(tmp_path / "made.mp4", [GOOD] * 4)
    script = (
        "import json, shutil, sys; shutil.copy(sys.argv[1], "
        "json.load(sys.stdin)['output'].replace('.png', '.mp4'))"
    )
    shots(walk=MARA)
    assert (
        forge(*RUN, "--renderer-cmd", shlex.join([sys.executable, "-c", script, str(made)])).code
        == 0
    )
    assert Path("out/final/walk.mp4").read_bytes() == made.read_bytes()
    assert "attempt-0.preview.jpg" in Path("out/contact-sheet.html").read_text()


@pytest.mark.parametrize("ending", CODECS)
def test_a_video_that_is_cut_short_is_no_pass(tmp_path, ending):
    frames = [GOOD.rotate(number) for number in range(24)]
    options = {"movflags": "faststart"} if ending in (".mp4", ".mov") else {}
    whole = clip(tmp_path / f"a{ending}", frames, **options).read_bytes()
    for share in (0.02, 0.7):
        (torn := tmp_path / f"torn{ending}").write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(BadInput, match=r"torn.* is corrupt"):
            ContinuityAuditor().audit_asset(torn)


def test_what_cannot_be_read_as_a_video_says_why(tmp_path, monkeypatch):
    audit = ContinuityAuditor().audit_asset
    (listing := tmp_path / "list.mp4").write_text(
        f"ffconcat version 1.0\nfile {saved(tmp_path / 'a.png').name}\n"
    )
    with pytest.raises(BadInput, match=r"is not PNG.*MP4"):
        audit(listing)
    long = clip(tmp_path / "long.mkv", [Image.new("RGB", (16, 16))] * 2001)
    with pytest.raises(BadInput, match="over 2000 frames"):
        audit(long)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(BadInput, match=r"\.\[video\]"):
        audit(long)
