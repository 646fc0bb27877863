"""From a video file to a clip: decode, align, track, crop."""
