# Every target sets up what it needs in .venv. ARGS goes to the target's command.

PYTHON ?= python3
VENV := .venv
# A PYTHON of another version than that in .venv gets an environment of its own, such as .venv-3.14.
ifeq ($(origin PYTHON),command line)
VERSION := $(shell $(PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])')
VENV := $(if $(filter-out %/python$(VERSION),$(wildcard .venv/lib/python3.*)),.venv-$(VERSION),.venv)
endif
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
ON_RAY := '^cluster/(actors|launch/private_ray)/'

.PHONY: run test test-long lint test-wheel check-wheels bench install kernels javascript constraints

run: $(INSTALLED)
	@exec $(BIN)/worldshard up $(ARGS)

test: kernels
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m 'not long' $(ARGS)

test-long: kernels
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m long $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 --exclude $(ON_RAY) --follow-imports silent
	$(BIN)/lint-imports

test-wheel: $(INSTALLED)
	$(BIN)/python -m tests.release wheel

check-wheels: $(INSTALLED)
	$(BIN)/python -m pip install --disable-pip-version-check --quiet uv
	$(BIN)/python -m tests.platforms.wheels

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

install: $(INSTALLED)

# On all cores and once, where each of the tests' processes would compile them for itself.
kernels: $(INSTALLED)
	$(BIN)/worldshard compile

# Bundles the JavaScript client. Only this target needs npm, because the bundle is committed.
javascript:
	cd gateway/javascript && npx --yes rollup@4.71.1 --config --failAfterWarnings

# Pins what is installed now. Upgrade with pip first.
constraints:
	{ echo '# The versions that the tests pass with. `make constraints` writes this file.'; \
	  $(BIN)/python -m pip freeze --exclude-editable --exclude uv | grep '^[A-Za-z0-9_.-]*=='; } > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@# As pip does for a wheel. Under PYTHONDONTWRITEBYTECODE, each process would compile its own.
	@$(BIN)/python -m compileall -q cluster gateway shard worldshard
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
	  { echo 'worldshard needs Python 3.11 to 3.14; name one, as in: make PYTHON=python3.12' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
