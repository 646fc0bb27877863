"""What the service records, and drift in it."""
