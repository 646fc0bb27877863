"""One folder a detector family."""
