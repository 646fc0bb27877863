"""Manifests, splits and the generated demo set."""
