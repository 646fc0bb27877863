"""Drawn talking heads, real and faked, so that the whole pipeline can run with no download."""
