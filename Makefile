VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint wheel readme estimator-checks ray-up

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt .python-version
	@$(PYTHON) --version | grep -qwF $(VERSION) || { echo "raysearch needs Python $(VERSION): install it, or give its path with make PYTHON=..." >&2; exit 1; }
	@$(BIN)/python --version 2> /dev/null | grep -qwF $(VERSION) || rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: install
	$(BIN)/python -m raysearch demo --local

# Three processes for two cores, since the tests of Ray often wait. A file's tests share their fixtures.
test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds dist/*.whl, installs it outside the checkout and runs the demo.
wheel: install
	rm -rf dist
	$(BIN)/hatchling build --target wheel
	tests/installed.sh $(BIN)/python dist/*.whl

# Runs each code block that follows a line `<!-- checked -->`.
readme: install
	$(BIN)/python tests/examples.py README.md docs/extensions.md docs/tune.md

# `make test` runs nearly all of these checks without Ray, whose processes take seconds to start for each fit.
estimator-checks: install
	RAYSEARCH_CHECKS_ON_RAY=1 $(BIN)/python -m pytest tests/estimators/test_sklearn_checks.py tests/estimators/test_predictors.py

# A real `ray up` against two SSH servers in private namespaces. Needs root, iproute2, openssh-server and rsync.
ray-up: install
	tests/cluster/ray_up/hosts.sh $(BIN)/python tests/cluster/ray_up/scenario.py
