"""From a video to a verdict."""
