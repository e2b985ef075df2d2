# `make sim` and `make test` each set up all that they need, in a venv in this folder.

PYTHON ?= python3

# A sourced ROS 2 gets a venv of its own that sees the system's packages, and never the wheels.
ifdef ROS_DISTRO
VENV ?= .venv-$(ROS_DISTRO)
VENV_FLAGS := --system-site-packages
else
VENV ?= .venv
endif
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS)
# PyPI's torch brings gigabytes of CUDA. For that build, set TORCH_INDEX to nothing.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
TORCH := $(shell grep ^torch== requirements-dev.txt)

.PHONY: sim test lint benchmarks

sim: $(VENV)/.base
	@$(BIN)/icl-robot sim $(ARGS)

test: $(VENV)/.development
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest -p timeout -p xdist -n 2 --all-extras $(ARGS)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every script behind docs/results.md, one at a time: over an hour, on an idle machine.
# `make benchmarks BENCHMARKS="latency soak"` runs some. Long training runs are kept in runs/.
# `circle` and `jaxnav` run only by name, after `pip install navground jaxmarl` in the venv.
BENCHMARKS ?= commands latency fleet_over_ros trainer_vs_sb3 recording_cost bag_reading \
	recording_kills stop_times frozen_drive bad_network rehearsal soak juice_ros juice_seeds \
	juice_memory juice_beliefs pettingzoo_games fleet goal_choice collisions goals lidar_check \
	footprint sensor_commands \
	fleet_choice fleet_delivery fleet_kills fleet_soak \
	observation scan_latency sensor_stop_times swaps icl_vs_team spread_vs_sb3 \
	navigation

benchmarks: export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
benchmarks: export ORT_DISABLE_TELEMETRY := 1
benchmarks: $(VENV)/.development
	@failed=; for name in $(BENCHMARKS); do echo "== $$name"; \
		$(BIN)/python -u benchmarks/$$name.py || failed="$$failed $$name"; done; \
		test -z "$$failed" || { echo "Failed:$$failed" >&2; exit 1; }

$(VENV)/.base: setup.py
	@echo "Setting up $(VENV), which takes a minute the first time." >&2
	@$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	@$(PIP) --editable .
ifndef ROS_DISTRO
	@$(PIP) --editable '.[ros]' || echo "The rclpy wheels cannot be installed here." >&2
endif
	@touch $@

$(VENV)/.development: $(VENV)/.base requirements-dev.txt
ifneq ($(TORCH_INDEX),)
	@$(PIP) --no-deps --no-index $(TORCH) 2>/dev/null || \
		$(PIP) --no-deps --retries 1 --timeout 10 --index-url $(TORCH_INDEX) $(TORCH) || \
		echo "Could not get the CPU build of torch from $(TORCH_INDEX). Taking PyPI's." >&2
endif
	$(PIP) --requirement requirements-dev.txt
	@touch $@
