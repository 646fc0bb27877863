"""Ways in which traffic changes. Each alters one thing, and leaves the file's format as it was."""

import tempfile
from collections import deque
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, resample, sosfilt

from liptell.clips.facts import FileFacts
from liptell.clips.spec import SAMPLE_RATE
from liptell.core.errors import MediaError
from liptell.evaluation.stress import STRESSES, write_stressed
from liptell.media.container import open_container, tracks
from liptell.media.decode import open_recording
from liptell.media.encode import SOUND_OPTIONS
from liptell.media.facts import FULL_SCALE, file_facts

SHIFTS = ("re-encoded", "downscaled", "telephone", "muted")
LINE_RATE, LINE_BAND = 8000, (300, 3400)


def write_shifted(source: Path, shift: str, target: Path) -> None:
    """An MP4 copy under one of `SHIFTS`. The sound keeps its rate, channels and Opus or AAC."""
    with open_recording(source, 1) as recording:
        deque(recording.pictures(), maxlen=0)
        audio = recording.audio()
        facts, sound = file_facts(recording, audio), audio / FULL_SCALE
    if not (facts.width and facts.sample_rate):
        raise MediaError("unsupported", "it needs both picture and sound")
    with open_container(source) as container:
        bit_rate = tracks(container, "audio")[0].cctx.bit_rate or 64_000
    if shift == "muted":
        _join(source, None, facts, bit_rate, target)
    elif shift == "telephone":
        _join(source, _over_the_line(sound), facts, bit_rate, target)
    else:
        stress = STRESSES[shift]
        with tempfile.TemporaryDirectory(prefix="liptell-shift-") as folder:
            write_stressed(source, facts, stress, pictures := Path(folder, "pictures.mp4"))
            _join(pictures, sound, facts, min(bit_rate, stress.audio_bit_rate), target)


def _over_the_line(sound: NDArray[np.float64]) -> NDArray[np.float64]:
    band = sosfilt(butter(4, LINE_BAND, "bandpass", fs=SAMPLE_RATE, output="sos"), sound)
    return np.asarray(resample(resample(band, len(band) * LINE_RATE // SAMPLE_RATE), len(band)))


def _join(
    pictures: Path, sound: NDArray[np.float64] | None, like: FileFacts, bit_rate: int, target: Path
) -> None:
    """The picture stream of one file, bit for bit, with this sound."""
    with open_container(pictures) as original, av.open(target, "w", "mp4") as copy:
        shown = tracks(original, "video")[0]
        video, start = copy.add_stream_from_template(shown), shown.start_time or 0
        if sound is not None:
            layout = "mono" if like.channels == 1 else "stereo"
            codec = "libopus" if like.audio_codec == "opus" else "aac"
            audio = copy.add_stream(
                codec, like.sample_rate, SOUND_OPTIONS.get(codec), layout=layout, bit_rate=bit_rate
            )
            assert isinstance(audio, av.AudioStream)
            samples = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = SAMPLE_RATE, 0
            copy.mux([*audio.encode(samples), *audio.encode(None)])
        for packet in original.demux(shown):
            if packet.pts is not None:
                packet.pts -= start
                packet.dts = None if packet.dts is None else packet.dts - start
                packet.stream = video
                copy.mux(packet)
