PYTHON ?= $(firstword $(shell command -v python$$(cat .python-version)) python3)
INSTALLED := .venv/.installed
LOCK := constraints.txt
PYTEST := -m pytest -q -n 2 --dist loadfile

# Modules are compiled when they are first imported, which is quicker than compiling all that is installed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-newest lint lock

demo: $(INSTALLED)
	.venv/bin/sonax demo

test: $(INSTALLED)
	.venv/bin/python $(PYTEST) -m "not slow"

# Also the long tests from end to end, which take longer than all the others. Run it before a release.
test-all: $(INSTALLED)
	.venv/bin/python $(PYTEST)

# All the tests, with the newest release of everything that requirements.txt allows. PYTHON=python3.12 chooses the Python.
test-newest:
	$(call venv,.venv-newest,--clear)
	$(call install,.venv-newest)
	.venv-newest/bin/python $(PYTEST)

lint: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Brings the lock in line with requirements.txt and pyproject.toml. UPGRADE=1 also moves every pin to its newest release.
# h5py is left to TensorFlow, which asks for another version of it on each Python.
lock:
	$(call venv,.venv-lock)
	.venv-lock/bin/python -m pip install -q uv
	.venv-lock/bin/uv pip compile -q pyproject.toml --extra dev --extra cjk --universal --python-version 3.12 \
		--no-emit-package h5py --no-annotate --custom-compile-command 'make lock' $(if $(UPGRADE),--upgrade) -o $(LOCK)

$(INSTALLED): .python-version pyproject.toml requirements.txt $(LOCK)
	$(call venv,.venv,--clear)
	$(call install,.venv,-c $(LOCK))
	touch $@

# Only the weights of silero-vad are used, so it comes without the PyTorch that it asks for.
define install
	$(1)/bin/python -m pip install -q --no-compile $(2) -e '.[dev,cjk]'
	$(1)/bin/python -m pip install -q --no-deps silero-vad==6.3
endef

define venv
	$(PYTHON) -c 'import sys; sys.exit(not (3, 12) <= sys.version_info < (3, 15) and "sonax needs Python 3.12 to 3.14: try make PYTHON=python3.14")'
	$(PYTHON) -m venv $(2) $(1)
endef
