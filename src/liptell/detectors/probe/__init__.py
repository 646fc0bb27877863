"""Frozen pretrained face and speech encoders under light temporal heads: for little data."""
