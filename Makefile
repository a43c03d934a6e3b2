PYTHON ?= python3
VENV ?= .venv
BENCH ?= overhead
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
# Most other tests need servers or the vendors' SDKs, which are slow even to import.
QUICK := $(addprefix tests/,client gate hooks matching plugins policy testing \
	loop/test_retry.py loop/test_tools.py project/test_public_names.py project/test_stored_files.py \
	test_events.py test_fast_paths.py test_promises.py)

.PHONY: demo test quick lint bench

demo: $(VENV)/.local
	$(BIN)/streamhooks run "How do I download a web page in Python? Show code." -r examples/rules

test: $(VENV)/.local $(VENV)/.dev
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

quick: $(VENV)/.dev
	$(BIN)/python -m pytest -n 2 --dist loadfile -m 'not (slow or model or install)' \
		--hypothesis-profile quick $(QUICK) $(ARGS)

lint: $(VENV)/.local $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.local $(VENV)/.dev
	$(BIN)/python -m benchmarks.$(BENCH) $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --upgrade pip

# On Linux a plain install of torch brings gigabytes of CUDA. So first try a CPU build from
# wherever pip is set to look, then PyTorch's own CPU builds, which uv knows how to find.
$(VENV)/.torch: | $(BIN)/python
	@echo "Installing a CPU build of torch"
	@$(BIN)/python -c 'import torch' 2>/dev/null \
		|| $(PIP) install 'torch==2.13.0+cpu' 2>/dev/null \
		|| { $(PIP) install uv && $(BIN)/uv pip install --python $(BIN)/python --torch-backend cpu torch; } \
		|| { echo "Found no CPU build; taking the default one"; $(PIP) install torch; }
	@touch $@

$(VENV)/.local: pyproject.toml $(VENV)/.torch
	$(PIP) install --editable '.[local]'
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(PIP) install --editable '.[dev]'
	@touch $@
