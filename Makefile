# Each target does its own set-up. It needs Python, make and, for the CDK, Node.
UV := $(or $(shell command -v uv),.tools/bin/uv)
RUN := $(UV) run --frozen
SCHEDULES ?= 10000

export AWS_EC2_METADATA_DISABLED := true
# uv installs no bytecode, so every process would compile every library that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs e2e soak bench

demo: $(UV)
	$(RUN) --no-default-groups --group handlers hookwell demo

test: $(UV) node_modules tests/cli/payloads/node_modules
	$(RUN) pytest -n auto -m "not e2e"

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

docs: $(UV)
	$(RUN) python -m docs.generator

e2e: $(UV) node_modules
	$(RUN) pytest -m e2e

soak: $(UV)
	$(RUN) python -m tests.simulation.soak $(if $(SEED),--seed $(SEED),--schedules $(SCHEDULES))

bench: $(UV)
	$(RUN) python -m benchmarks

node_modules tests/cli/payloads/node_modules: %node_modules: %package-lock.json
	cd $(@D) && npm ci --no-audit --no-fund
	touch $@

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
