"""One module a stage of dvc.yaml, each with a function `run`."""
