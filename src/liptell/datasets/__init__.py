"""Manifests, labels and splits."""
