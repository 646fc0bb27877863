"""Labelled videos that liptell makes: fakes from real ones, and the demo set."""
