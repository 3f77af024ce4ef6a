PYTHON ?= python3
# What a Jetson has, and the oldest that egosense claims.
OLDEST_PYTHON ?= python3.10
VENV ?= .venv
BIN := .venv/bin

.PHONY: install demo test test-paper lint device check-install

install: .venv/.installed

# torch goes first, so that no other package picks its version.
.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt torch
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@

demo: install
	$(BIN)/egosense demo

# NVIDIA's bindings, in which a test looks up every name that the TensorRT backend uses.
# Without a wheel for this Python, that test skips.
ifeq ($(shell uname -sm),Linux x86_64)
BINDINGS := .venv/tensorrt-10 .venv/tensorrt-11
endif

.venv/tensorrt-10: | install
	-$(BIN)/pip install --no-deps --target $@ tensorrt-cu12-bindings==10.3.0

.venv/tensorrt-11: | install
	-$(BIN)/pip install --no-deps --target $@ "tensorrt-cu13-bindings==11.4.*"

test: install $(BINDINGS)
	$(BIN)/pytest

# torchvision needs the very build of torch that it was made for, so it has its own environment.
.venv-paper/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-paper
	.venv-paper/bin/pip install -q --no-compile -e ".[paper]" hypothesis pytest pytest-timeout
	touch $@

test-paper: .venv-paper/.installed
	.venv-paper/bin/pytest -m paper tests/training

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For a device that is handed a bundle: no torch, and the system's TensorRT and OpenCV are seen.
device:
	$(PYTHON) -m venv --system-site-packages $(VENV)
	$(VENV)/bin/python scripts/device_requirements.py > $(VENV)/requirements.txt
	$(VENV)/bin/pip install -r $(VENV)/requirements.txt
	$(VENV)/bin/pip install --no-deps -e .

check-install: install
	scripts/check_install.sh wheel
	PYTHON=$(OLDEST_PYTHON) scripts/check_install.sh device
