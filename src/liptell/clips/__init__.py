"""What a model reads: the clip, its specification and the sharded store."""
