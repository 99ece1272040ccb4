PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint man clean

demo: $(VENV)/with-plot
	mkdir -p demo
	$(BIN)/bayesden denoise sample_data/voice-noisy.wav -o demo/voice.wav --plot demo/voice.png -f
	$(BIN)/bayesden compare sample_data/voice-clean.wav demo/voice.wav
	$(BIN)/bayesden denoise sample_data/vibration-noisy.csv -o demo/vibration.csv --band 20-60 -f
	$(BIN)/bayesden compare sample_data/vibration-clean.csv demo/vibration.csv

test: $(VENV)/with-test
	$(BIN)/python -m pytest

lint: $(VENV)/with-test $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

man: $(VENV)/with-test
	$(BIN)/python man/generate.py

clean:
	rm -rf $(VENV) demo

# Each of these files records that an extra is installed.
$(VENV)/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q bayesden
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
