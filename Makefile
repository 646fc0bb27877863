# Needs git, make and Python 3.14. uv is installed into .uv if it is missing.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
# What a Bento installs.
PINS := src/liptell/serving/requirements.txt
EXPORT := $(UV) export --locked --extra serve --no-dev --no-emit-project --no-hashes --no-header --no-annotate

.PHONY: setup demo test gpu lint requirements

setup: $(UV)
	$(UV) sync --locked --all-extras

demo: setup
	$(BIN)/liptell run
	$(BIN)/liptell predict data/demo/speaker00

# With SLOW=1, also the tests that take minutes.
test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(if $(SLOW),,-m "not slow")

# On a machine with a GPU: it against the CPU, and then its speed.
gpu: setup
	$(BIN)/python -c "import torch; print(torch.cuda.get_device_name())"
	$(BIN)/pytest --noconftest tests/test_cuda.py
	$(BIN)/liptell bench
	$(BIN)/python tests/measure_throughput.py

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(EXPORT) | diff - $(PINS)

requirements: $(UV)
	$(EXPORT) > $(PINS)

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
