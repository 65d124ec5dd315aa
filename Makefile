PYTHON ?= python3
BIN := .venv/bin
WORKERS ?= 2
# uv only makes the installs quick; the versions come from the lock files.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

# The service starts several processes, and each would compile every import again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test thorough quick check openapi lock benchmarks

install: .venv/installed

demo: .venv/installed
	$(BIN)/ridgeprobe demo

test: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist loadfile -m 'not thorough'

thorough: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist loadfile -m thorough

quick: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) -m quick

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy & $(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 && wait $$!
	$(BIN)/lint-imports

openapi: .venv/installed
	$(BIN)/python -c 'import json; from ridgeprobe_service.app import openapi; print(json.dumps(openapi(), indent=1))' > openapi/openapi.json

lock: $(BIN)/uv
	$(LOCK) pyproject.toml --extra dev --extra benchmarks -o requirements/all.txt
	$(LOCK) pyproject.toml -c requirements/all.txt -o requirements/run.txt
	$(LOCK) --group evaluator -c requirements/all.txt -o requirements/evaluator.txt

# Installs the simulators and peers that benchmarks/ needs.
benchmarks: .venv/installed-benchmarks

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml requirements/all.txt | $(BIN)/uv
	$(INSTALL) -c requirements/all.txt -e .
	@touch $@

.venv/installed-%: pyproject.toml requirements/all.txt | $(BIN)/uv
	$(INSTALL) -c requirements/all.txt -e '.[$*]'
	@touch $@
