"""What a detector family must provide, and how one is found by name."""
