PYTHON ?= python3
INSTALLED := .venv/.installed
LOCK := constraints.txt
PYTEST := -m pytest -q -n 2 --dist loadfile

.PHONY: demo test test-newest lint lock

demo: $(INSTALLED)
	.venv/bin/sonax demo

test: $(INSTALLED)
	.venv/bin/python $(PYTEST)

# The tests, with the newest release of everything that requirements.txt allows. PYTHON=python3.12 chooses the Python.
test-newest:
	$(call venv,.venv-newest,--clear)
	.venv-newest/bin/python -m pip install -q -e '.[dev,cjk]'
	.venv-newest/bin/python $(PYTEST)

lint: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Brings the lock in line with requirements.txt and pyproject.toml. UPGRADE=1 also moves every pin to its newest release.
lock:
	$(call venv,.venv-lock)
	.venv-lock/bin/python -m pip install -q uv
	.venv-lock/bin/uv pip compile -q pyproject.toml --extra dev --extra cjk --universal --python-version 3.11 \
		--no-annotate --custom-compile-command 'make lock' $(if $(UPGRADE),--upgrade) -o $(LOCK)

$(INSTALLED): pyproject.toml requirements.txt $(LOCK)
	$(call venv,.venv)
	.venv/bin/python -m pip install -q -c $(LOCK) -e '.[dev,cjk]'
	touch $@

define venv
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sonax needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(2) $(1)
endef
