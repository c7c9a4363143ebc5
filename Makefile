PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# A link under which the checkout has the package's name, whatever its own folder is called.
LINKS := $(CURDIR)/.cache/links
IN_QGIS := GROUNDSHIFT_PYTHON=$(BIN)/python PYTHONPATH=$(LINKS) tools/qgis

.PHONY: setup engine demo test test-engine test-ui test-install lint package benchmark-qgis

setup: engine
	tools/qgis true

engine: .venv/ready $(LINKS)/groundshift

.venv/ready: pyproject.toml $(wildcard resources/engine/*.txt)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dask,dev]' --constraint resources/engine/constraints.txt
	touch $@

$(LINKS)/groundshift:
	mkdir -p $(LINKS)
	ln -sfn ../.. $@

demo: setup
	$(BIN)/python tools/demo.py "$$BEFORE" "$$AFTER"

test: test-engine test-ui

test-engine: engine
	$(BIN)/pytest tests --ignore tests/ui

test-ui: setup
	QT_QPA_PLATFORM=offscreen $(IN_QGIS) python -m pytest tests/ui -m 'not slow'

test-install: setup package
	QT_QPA_PLATFORM=offscreen tools/qgis python -m pytest tests/ui/test_new_user.py

lint: engine
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd $(LINKS) && $(BIN)/mypy --config-file groundshift/pyproject.toml --package groundshift
	PYTHONPATH=$(LINKS) $(BIN)/lint-imports

package: engine
	$(BIN)/python tools/package.py

benchmark-qgis: setup
	GROUNDSHIFT_PYTHON=$(BIN)/python QGIS_PLUGINPATH=$(LINKS) xvfb-run -a tools/qgis qgis --nologo \
	  --noversioncheck --profiles-path .cache/benchmarks/profile --code benchmarks/interfaces.py
