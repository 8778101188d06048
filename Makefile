PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Without bytecode files, every process that a test starts compiles the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help lab test lint floors bench tools lock clean

help: ## List these commands
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/make \1\t\2/p' Makefile | expand -t 14

lab: $(READY) ## Open JupyterLab on the tour notebook
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab notebooks/01-tour.ipynb $(if $(filter 0,$(shell id -u)),--allow-root) $(ARGS)

test: $(READY) ## Run the tests; those that need a missing program skip
	$(BIN)/pytest -q -n auto --dist loadgroup $(ARGS)

lint: $(READY) ## Run ruff, mypy, the import contract, tsc and Prettier
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm ci --no-audit --no-fund --silent && npm run --silent check

floors: ## Run the tests that use each dependency, on the oldest release that is allowed
	.ci/floors

bench: $(READY) ## Measure speed and memory against their baselines
	$(BIN)/python -m benchmarks $(ARGS)

tools: $(READY) ## Install the other compilers and the browser that tests use (Debian, as root)
	.ci/install-tools

lock: $(READY) ## Write requirements.lock anew from pyproject.toml
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements.lock

clean: ## Remove the environment and the installed tools
	rm -rf .venv .tools node_modules

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Python 3.11 or later is needed: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --disable-pip-version-check --no-deps -r requirements.lock
	$(BIN)/python -m pip install -q --disable-pip-version-check --no-deps -e .
	touch $@
