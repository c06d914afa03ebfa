PYTHON ?= python3
INSTALLED := .venv/.installed

.PHONY: demo test lint

demo: $(INSTALLED)
	.venv/bin/sonax demo

test: $(INSTALLED)
	.venv/bin/pytest -q -n 2 --dist loadfile

lint: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

$(INSTALLED): pyproject.toml requirements.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sonax needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install -q -e '.[dev,cjk]'
	touch $@
