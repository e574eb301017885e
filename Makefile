PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := .venv/installed

.PHONY: setup test check-page demo

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --disable-pip-version-check -e ".[dev]"
	touch $@

test: setup
	scripts/install-chromium
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/fewseg download --quality best
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

check-page:
	npx --yes --package typescript@7 tsc --project src/fewseg/studio/jsconfig.json
	npx --yes prettier@3 --print-width 120 --check "src/fewseg/studio/page/*.js"

demo: setup
	$(BIN)/fewseg demo
