"""What a file gives away before anyone has looked at the face or listened to the voice."""

from liptell.core.schema import Record


class FileFacts(Record):
    """For the shortcut audit and for validation. No network may read these.

    A stream that the file lacks has an empty codec and zeros. The sound is measured as the clip
    holds it: 16 kHz mono, on the video's clock.
    """

    leading_silence: float
    trailing_silence: float
    """Seconds below -60 dBFS, to the sample. Without any sound, both are the duration."""
    duration: float
    video_codec: str
    audio_codec: str
    bit_rate: float
    """Bits a second, of the whole file."""
    sample_rate: int
    channels: int
    width: int
    height: int
    """As stored, before any rotation."""
    frame_rate: float
    """The mean, from the frames that were decoded."""
    loudness: float
    """The RMS level in dBFS; -100 for digital silence."""
    peak: float
    """The largest sample, as a share of full scale."""
    bandwidth: float = 0
    """The highest frequency that the sound reaches, in hertz. It shows a telephone line whatever
    the file's sample rate."""
