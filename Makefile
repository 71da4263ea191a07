# Each target installs what it needs into a virtualenv in this folder.
PYTHON ?= python3
PIP = -m pip install --quiet --disable-pip-version-check
PYTEST = -m pytest --numprocesses 2 --dist loadscope

.PHONY: demo test test-fast lint bench check-install
.SECONDARY:

demo: .venv/has-demo
	.venv/bin/tune-metrics demo

test: .venv/has-test
	.venv/bin/python $(PYTEST)

# The tests that start neither Ray nor another process.
test-fast: .venv/has-test
	.venv/bin/python $(PYTEST) -m "not slow"

lint: .venv/has-test .venv/has-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/has-test .venv/has-bench
	.venv/bin/python -m benchmarks $(ONLY)

# The integration tests on an older Ray: `make test-ray-2.46.0`. .ci/ has the pins for each.
test-ray-%: .venv-ray-%/has-test
	.venv-ray-$*/bin/python $(PYTEST) -m integration

# The demo, from the built wheel and from a git URL, with only the declared dependencies.
check-install:
	PYTHON=$(PYTHON) .ci/check-install

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/has-demo: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/python $(PIP) --editable ".[plot]" tensorboard
	touch $@

.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/python $(PIP) --editable ".[$*]"
	touch $@

# torch goes in first, since it asks for a newer setuptools than Ray 2.9.3 can be imported with.
.venv-ray-%/has-test: .ci/ray-%.txt .ci/older-rays.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP) torch==2.13.0
	$(@D)/bin/python $(PIP) --requirement $< --editable .
	touch $@
