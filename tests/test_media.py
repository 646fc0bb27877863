import os
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
from av.video.reformatter import ColorRange, Colorspace, ColorTrc
from samples import write_video
from scipy.signal import correlate

from liptell.clips.clip import ticks
from liptell.clips.spec import SAMPLE_RATE, ClipSpec, View
from liptell.core.errors import LiptellError, MediaError
from liptell.forge.demo.performance import perform
from liptell.media.decode import open_recording
from liptell.media.find import find_videos
from liptell.media.picture import Picture, crop
from liptell.media.read import read_clip

VIEW = View(fps=25, size=64)
SPEC = ClipSpec(views=(VIEW,), jpeg_quality=None)
FRAMES, SOUND = perform(0, 0, "")
BLANK = np.full_like(FRAMES[0], 90)
HISS = np.random.default_rng(0).normal(size=len(SOUND))
CPU = torch.device("cpu")


def faces(clip, count=55):
    return clip.frames[VIEW].decode(range(count)).astype(float)


def lag_ms(clip, reference):
    peak = correlate(clip.audio.astype(float), reference.audio.astype(float)).argmax()
    return (peak - len(reference.audio) + 1) * 1000 / SAMPLE_RATE


@pytest.fixture(scope="module")
def reference(talking):
    return read_clip(talking, SPEC)


def test_a_talking_head_is_examined_from_end_to_end(reference):
    assert (reference.findings.reason, reference.findings.warnings) == (None, ())
    assert reference.findings.spans == [pytest.approx((0.06, 2.34), abs=0.03)]
    assert len(reference.audio) == 2.4 * SAMPLE_RATE
    assert np.corrcoef(reference.audio, SOUND)[0, 1] > 0.98


@pytest.mark.parametrize("hiss", [0, 1e-4])
def test_edge_silence_is_a_fact_of_the_file_and_no_part_of_its_speech(tmp_path, hiss):
    sound = SOUND + 0.003 * HISS
    sound[:400], sound[-1600:] = hiss * HISS[:400], hiss * HISS[:1600]
    findings = read_clip(write_video(tmp_path / "v.mkv", sound=sound), SPEC).findings
    facts = findings.facts.model_dump()
    assert (facts.pop("video_codec"), facts.pop("audio_codec")) == ("h264", "pcm_s16le")
    assert facts.pop("bandwidth") > 7000
    assert facts == pytest.approx(
        {
            "leading_silence": 0.025,
            "trailing_silence": 0.1,
            "duration": 2.4,
            "bit_rate": (tmp_path / "v.mkv").stat().st_size * 8 / 2.4,
            "sample_rate": SAMPLE_RATE,
            "channels": 1,
            "width": 160,
            "height": 160,
            "frame_rate": 25,
            "loudness": 20 * np.log10(sound.std()),
            "peak": np.abs(sound).max(),
        },
        rel=0.01,
    )
    ((start, end),) = findings.speech_spans
    assert start >= 0.06
    assert end <= 2.34 + 1e-6


def test_a_clip_of_less_than_a_second_is_usable(tmp_path):
    path = write_video(tmp_path / "v.mp4", FRAMES[:20], SOUND[:12800])
    assert read_clip(path, SPEC).findings.reason is None


def test_the_crop_stays_on_a_head_that_moves(tmp_path):
    canvas = np.pad(FRAMES[0], [(0, 0), (60, 60), (0, 0)], mode="edge")
    moving = [np.roll(canvas, i - 30, axis=1) for i in range(60)]
    crops = faces(read_clip(write_video(tmp_path / "v.mp4", moving), SPEC))[10:50].mean(-1)
    shifts = np.array([cv2.phaseCorrelate(crops[0], picture)[0] for picture in crops])
    assert np.abs(shifts).max() < 2  # of 64 pixels, while the head moved by about 22
    assert np.abs(np.diff(shifts, axis=0)).max() < 0.6


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sideways.mp4", {"frames": [np.rot90(f, -1) for f in FRAMES], "rotation": 90}),
        ("upside-down.mov", {"frames": [np.rot90(f, 2) for f in FRAMES], "rotation": 180}),
        ("fifty-fps.mp4", {"frames": np.repeat(FRAMES, 2, 0), "times": np.arange(120) / 50}),
        ("late-clock.mkv", {"times": 600 + np.arange(60) / 25, "sound_at": [600]}),
        ("rgb.mkv", {"codec": "ffv1", "pix_fmt": "bgr0"}),
        ("ten-bit.mkv", {"codec": "ffv1", "pix_fmt": "yuv420p10le"}),
        ("large.mp4", {"frames": [cv2.resize(f, (640, 640)) for f in FRAMES]}),
        ("http: a name é.mp4", {}),
    ],
)
def test_how_a_video_is_stored_does_not_change_its_clip(tmp_path, reference, name, arguments):
    clip = read_clip(write_video(tmp_path / name, **arguments), SPEC)
    assert clip.findings.reason is None
    assert np.abs(faces(clip) - faces(reference)).mean() < 5
    assert abs(lag_ms(clip, reference)) < 2


def test_frames_are_taken_by_their_timestamps(tmp_path, reference):
    kept = [*range(20), *range(20, 60, 4), 59]
    path = write_video(tmp_path / "v.mkv", [FRAMES[i] for i in kept], times=np.array(kept) / 25)
    mouths, expected = (faces(clip)[:, 40:] for clip in (read_clip(path, SPEC), reference))
    assert np.abs(mouths[kept[:-2]] - expected[kept[:-2]]).mean((1, 2, 3)).max() < 6


def test_sound_is_placed_on_the_clock_of_the_video(tmp_path):
    path = write_video(tmp_path / "v.mkv", sound=SOUND[:25600], sound_at=[0.3, 1.5])
    clip = read_clip(path, SPEC)
    expected = np.zeros(len(SOUND))
    expected[4800:17600], expected[24000:36800] = SOUND[:12800], SOUND[12800:25600]
    np.testing.assert_allclose(clip.audio / 2**15, expected, atol=1e-3)
    assert clip.findings.spans[0][0] == pytest.approx(0.36)


def test_a_view_does_not_depend_on_the_views_cut_with_it(talking, reference):
    others = View(fps=5, size=224), View(fps=12.5, size=32, region="mouth")
    clip = read_clip(talking, ClipSpec(views=(*others, VIEW), jpeg_quality=None))
    np.testing.assert_array_equal(clip.frames[VIEW].data, reference.frames[VIEW].data)
    assert clip.frames[others[0]].decode(range(12)).shape == (12, 224, 224, 3)


@pytest.mark.parametrize(
    ("reason", "arguments"),
    [
        ("no_video", {"frames": []}),
        ("no_audio", {"sound": []}),
        ("no_audio", {"sound": 0 * SOUND}),
        ("too_short", {"frames": FRAMES[:6], "sound": SOUND[:3840]}),
        ("no_face", {"frames": [BLANK] * 60}),
        ("no_face", {"frames": FRAMES[:20] + [BLANK] * 40}),
        ("no_face", {"frames": FRAMES[:20]}),  # the voice goes on long after the picture ends
        ("no_speech", {"sound": 0.3 * np.sin(np.arange(len(SOUND)) * 0.2)}),
        ("no_speech", {"sound": 0.05 * HISS}),
        ("no_speech", {"sound": SOUND[:12000]}),
        ("no_speech", {"sound": np.where(np.arange(38400) // 3200 == 5, 0.2, 0.003) * HISS}),
        ("no_face", {"frames": FRAMES[:2], "times": [0, 2.36]}),  # the picture has stalled
    ],
)
def test_what_cannot_be_examined_has_its_reason(tmp_path, reason, arguments):
    assert read_clip(write_video(tmp_path / "v.mp4", **arguments), SPEC).findings.reason == reason


def test_a_moment_without_a_face_has_no_crop(tmp_path):
    clip = read_clip(write_video(tmp_path / "v.mp4", [BLANK] * 15 + FRAMES[15:]), SPEC)
    (span,) = clip.findings.face_spans
    assert span == pytest.approx((0.6, 2.4), abs=0.01)
    assert np.flatnonzero(np.diff(clip.frames[VIEW].offsets)).tolist() == list(ticks(span, 25))


def test_no_frame_is_lost_from_an_avi_with_b_frames(tmp_path):
    with av.open(str(tmp_path / "v.avi"), "w") as container:
        stream = container.add_stream(
            "libx264", 25, {"bf": "3", "b_strategy": "0"}, width=160, height=160
        )
        for pixels in [*FRAMES, None]:
            container.mux(
                stream.encode(pixels if pixels is None else av.VideoFrame.from_ndarray(pixels))
            )
    with open_recording(tmp_path / "v.avi", 1) as recording:
        assert [start for (start, _), _ in recording.pictures()] == pytest.approx(
            np.arange(60) / 25
        )


def test_a_part_that_was_not_examined_brings_a_warning(tmp_path):
    path = write_video(
        tmp_path / "v.mp4", FRAMES * 2, np.concatenate([SOUND, SOUND[:9600], np.zeros(28800)])
    )
    findings = read_clip(path, SPEC).findings
    assert findings.reason is None
    assert "no face or no sound" in findings.warnings[0]


def test_a_file_that_is_cut_off_is_damaged(tmp_path):
    path = write_video(tmp_path / "v.mp4", options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert read_clip(path, SPEC).findings.reason == "damaged"


def test_a_transport_stream_is_read_past_a_renumbering_of_its_tracks(tmp_path):
    later = {"times": 3 + np.arange(len(FRAMES)) / 25, "sound_at": (3.0,)}
    first = write_video(tmp_path / "a.ts")
    second = write_video(tmp_path / "b.ts", **later, options={"mpegts_start_pid": "512"})
    (joined := tmp_path / "v.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert read_clip(joined, SPEC).findings.duration > 5


def test_a_header_that_is_cut_off_is_not_blamed_on_the_disk(tmp_path):
    os.truncate(path := write_video(tmp_path / "v.mkv"), 100)
    with pytest.raises(MediaError, match="its header is damaged"):
        read_clip(path, SPEC)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (None, "not_found"),
        (b"", "empty"),
        (b"<html>404</html>", "unreadable"),
        (b"ffconcat version 1.0\nfile other.mp4\n", "unreadable"),
    ],
)
def test_what_is_not_a_video_is_an_error(tmp_path, content, code):
    write_video(tmp_path / "other.mp4")
    if content is not None:
        (tmp_path / "v.mp4").write_bytes(content)
    with pytest.raises(MediaError) as raised:
        read_clip(tmp_path / "v.mp4", SPEC)
    assert raised.value.code == code


@pytest.mark.parametrize(
    ("name", "options"), [("v.mp4", None), ("v.ts", None), ("unstated.mkv", {"live": "1"})]
)
def test_a_video_past_the_length_limit_is_refused_before_it_is_decoded(tmp_path, name, options):
    times = np.arange(0, 2.1 * 3600, 5)
    tiny = [FRAMES[0][:16, :16]] * len(times)
    path, shown = write_video(tmp_path / name, tiny, [], times=times, options=options), []
    with pytest.raises(MediaError, match="longer than 2 hours"):
        read_clip(path, SPEC, onlooker=lambda span, _: shown.append(span))
    assert len(shown) <= 2


def test_a_picture_or_a_file_past_the_size_limits_is_refused(tmp_path):
    frames = [av.VideoFrame(8208, 4320, "gray")]
    path = write_frames(tmp_path / "v.mov", frames, "png", pix_fmt="gray")
    with pytest.raises(MediaError, match="larger than 8192x4320"):
        read_clip(path, SPEC)
    os.truncate(path, 513 * 10**9)  # a hole, which takes no room
    with pytest.raises(MediaError, match="larger than 512 GB"):
        read_clip(path, SPEC)
    path.unlink()


@pytest.mark.parametrize("space", [Colorspace.ITU601, Colorspace.ITU709])
@pytest.mark.parametrize("levels", [ColorRange.MPEG, ColorRange.JPEG])
def test_crops_undo_the_colour_coding(space, levels):
    rgb = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(
        format="yuv444p", dst_colorspace=space, dst_color_range=levels
    )
    cut = crop([Picture(frame, 1.0)], np.array([[8.0, 4, 24, 20]]), (16, 16), CPU)
    np.testing.assert_allclose(cut[0].permute(1, 2, 0), rgb[4:20, 8:24], atol=2.5)


@pytest.mark.parametrize(("planar", "woven"), [("yuv420p", "nv12"), ("yuv420p10le", "p010le")])
@pytest.mark.parametrize("levels", [ColorRange.MPEG, ColorRange.JPEG])
def test_the_formats_of_a_gpus_decoder_give_the_same_crops(planar, woven, levels):
    frame = av.VideoFrame.from_ndarray(FRAMES[0], "rgb24").reformat(
        format=planar, dst_colorspace=Colorspace.ITU601, dst_color_range=levels
    )
    frame.color_trc = ColorTrc.ARIB_STD_B67
    soft, hard = (
        crop([Picture(each, 1.0)], np.array([[8.0, 4, 90, 86]]), (32, 32), CPU)
        for each in (frame, frame.reformat(format=woven))
    )
    assert torch.equal(soft, hard)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_missing_gpu_decoder_is_not_blamed_on_the_file(talking, tmp_path, monkeypatch):
    large = write_video(tmp_path / "large.mp4", [cv2.resize(FRAMES[0], (1920, 1080))], [])
    monkeypatch.setenv("LIPTELL_DECODER", "NVDEC")
    assert read_clip(talking, SPEC).findings.reason is None
    with pytest.raises(LiptellError, match="no GPU's decoder can be opened"):
        read_clip(large, SPEC)
    monkeypatch.setenv("LIPTELL_DECODER", "vaapi")
    with pytest.raises(LiptellError, match="must be software or nvdec"):
        read_clip(talking, SPEC)


def high_dynamic_range(pixels, curve):
    """A frame with the white at 203 nits, as ITU-R BT.2408 has it."""
    to_2020 = np.array(
        [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    )
    luma = np.array([0.2627, 0.678, 0.0593])
    nits = 203 * (pixels / 255) ** 2.4 @ to_2020.T + 1e-6
    if curve == ColorTrc.SMPTE2084:
        power = (nits / 10_000) ** (2610 / 16384)
        rgb = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ luma / 1000)[..., None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-6)) + 0.55991073
        rgb = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    y = rgb @ luma
    planes = (
        64 + 876 * y,
        512 + 896 * (rgb[..., 2] - y) / 1.8814,
        512 + 896 * (rgb[..., 0] - y) / 1.4746,
    )
    frame = av.VideoFrame(*pixels.shape[1::-1], "yuv444p10le")
    for plane, codes in zip(frame.planes, planes, strict=True):
        plane.update(codes.round().astype("<u2").tobytes())
    return frame


def write_frames(path, frames, codec, options=None, matrix=None, **settings):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options, width=frames[0].width)
        stream.cctx.height = frames[0].height
        for name, value in settings.items():
            setattr(stream.cctx, name, value)
        if matrix:
            stream.set_display_rotation(**matrix)
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return path


@pytest.mark.parametrize("curve", [ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67])
def test_hdr_crops_look_like_their_sdr_original(tmp_path, reference, curve):
    frames = [high_dynamic_range(pixels, curve) for pixels in FRAMES[:25]]
    colour = {"color_trc": curve, "color_primaries": 9, "colorspace": 9, "color_range": 1}
    path = write_frames(tmp_path / "v.mkv", frames, "ffv1", pix_fmt="yuv444p10le", **colour)
    assert np.abs(faces(read_clip(path, SPEC), 15) - faces(reference, 15)).mean() < 3


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("hflip", [False, True])
def test_a_display_matrix_can_turn_and_mirror(tmp_path, degrees, hflip):
    shown = np.random.default_rng(0).integers(256, size=(32, 64, 1), dtype=np.uint8).repeat(3, 2)
    stored = np.rot90(shown[:, ::-1] if hflip else shown, -degrees // 90).copy()
    frames, matrix = [av.VideoFrame.from_ndarray(stored)], {"degrees": degrees, "hflip": hflip}
    path = write_frames(tmp_path / "v.mp4", frames, "libx264", {"qp": "1"}, matrix)
    with open_recording(path, 1) as recording:
        ((_, picture),) = recording.pictures()
    cut = crop([picture], np.array([[0.0, 0, 64, 32]]), (64, 32), CPU)
    np.testing.assert_allclose(cut[0].permute(1, 2, 0), shown, atol=4)


def test_interlaced_video_loses_its_combs_and_none_of_its_frames(tmp_path):
    fields = [np.roll(FRAMES[0], 4 * i, axis=1) for i in range(20)]
    odd = (np.arange(160) % 2 == 1)[:, None, None]
    woven = [np.where(odd, *fields[i + 1 : i - 1 if i else None : -1]) for i in range(0, 20, 2)]
    frames = [av.VideoFrame.from_ndarray(pixels) for pixels in woven]
    path = write_frames(tmp_path / "v.ts", frames, "libx264", {"x264-params": "tff=1:qp=4"})
    with open_recording(path, 1) as recording:
        spans, pictures = zip(*recording.pictures(), strict=True)

    def teeth(plane):
        return np.abs(np.diff(plane.astype(float), 2, axis=0)).mean()

    assert [start for start, _ in spans] == pytest.approx(np.arange(10) / 25)
    assert max(teeth(picture.planes[0]) for picture in pictures) < teeth(woven[0]) / 3


@pytest.mark.parametrize(
    "name", ["-", "-i %03d ?#|*.mp4", "two\nlines\\ 视频.MOV", "pipe:0", os.fsdecode(b"\xe9.mp4")]
)
def test_any_file_name_is_only_a_name(talking, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(talking, name)
    with open_recording(Path(name), 1) as recording:
        assert len(list(recording.pictures())) == 60


def test_a_folder_gives_its_videos_without_the_attribute_files_of_macos(tmp_path):
    for name in ("a.MP4", "._a.MP4", "a.txt"):
        (tmp_path / name).touch()
    assert find_videos([tmp_path]) == [tmp_path / "a.MP4"]


def test_a_folder_gives_the_videos_of_a_folder_that_it_links_to(tmp_path):
    for folder in ("calls", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/a.mp4").touch()
    (tmp_path / "calls/monday").symlink_to(tmp_path / "elsewhere")
    assert find_videos([tmp_path / "calls"]) == [tmp_path / "calls/monday/a.mp4"]
