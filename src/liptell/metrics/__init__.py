"""Numbers computed from labels and scores."""
