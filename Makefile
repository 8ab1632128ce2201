PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench bench-quick

demo: .venv/installed
	$(BIN)/webclf demo -o demo-output

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -m boundscheck

# mypy and import-linter cannot follow package-dir, so they read a copy laid out as installed.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && \
	cp -Rp webclf pyproject.toml "$$stage" && cp -Rp crawler migrations "$$stage/webclf" && \
	cd "$$stage" && "$(CURDIR)/$(BIN)/mypy" --cache-dir "$(CURDIR)/.mypy_cache" webclf && \
	"$(CURDIR)/$(BIN)/lint-imports" --no-cache

bench: .venv/installed-peers
	$(BIN)/python -m benchmarks.solvers
	$(BIN)/python -m benchmarks.solver_costs

bench-quick: .venv/installed-peers
	$(BIN)/python -m benchmarks.solvers --quick

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed

.venv/installed-peers: benchmarks/peers.txt .venv/installed-dev
	$(BIN)/python -m pip install --quiet -c constraints.txt -r benchmarks/peers.txt
	touch $@
