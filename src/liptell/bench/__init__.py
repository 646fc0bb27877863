"""Our speed beside that of stock parts, on the same work and in the same run."""
