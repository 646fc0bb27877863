"""Errors, settings, files and progress. Nothing here shapes a result, so no stage reruns for it."""
