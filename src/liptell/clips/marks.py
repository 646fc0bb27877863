"""The form of a video's fingerprints: a few marks for its picture, and a few for its sound.

A mark describes the moments around a landmark in the stream. A copy has the same landmarks
wherever it was trimmed, and its marks differ from the original's in only a few bits.
"""

from liptell.clips.label import Stream

MARK_BITS: dict[Stream, int] = {"video": 512, "audio": 256}
FINGERPRINTS: dict[Stream, str] = {"video": "video_fingerprint", "audio": "audio_fingerprint"}
"""The name of the array or column that holds a stream's marks, joined."""
