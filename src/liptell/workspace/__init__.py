"""Making a workspace, adding data to it and reading its pipeline."""
