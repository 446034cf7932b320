SHELL := bash
.SHELLFLAGS := -eo pipefail -c
MAKEFLAGS += --no-print-directory
# Without bytecode, every qiime command would take seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
# With a conda tool, .venv has the oldest supported libraries and .venv-rachis the newest.
CONDA := $(shell command -v micromamba mamba conda)
ENVIRONMENTS := .venv/.ready browser $(if $(CONDA),.cmdstan/.ready .venv-rachis/.ready)
# The tests of the Artifact API and of HDF5. `make test-rachis RACHIS_TESTS=` runs all the others too.
API_TOPICS := *action* against_r analy* biom_writer cohort* gene_trees imports interfaces packaging pathway_effects pglmm_passes recycling report_genes stored_results table trees
RACHIS_TESTS ?= $(sort $(wildcard $(API_TOPICS:%=q2_strain/tests/test_%.py)))

# The CLI caches its commands under CONDA_PREFIX, which must not be the user's own QIIME 2.
ACTIVATE := export CONDA_PREFIX="$(CURDIR)/.venv" PATH="$(CURDIR)/.venv/bin:$$PATH"
PYTEST := python -m pytest -q -n auto --maxprocesses 8 --dist loadfile

.PHONY: benchmark browser clean demo dist docs env install lint test test-rachis validate

env:
	@$(MAKE) -j4 $(ENVIRONMENTS)

demo: .venv/.ready
	rm -rf demo
	$(ACTIVATE) && qiime dev refresh-cache 2>/dev/null
	$(BIN)/python -m q2_strain.simulate genes demo
	$(ACTIVATE) && cd demo && qiime tools import --type 'FeatureTable[Frequency]' \
	  --input-format StrainHumannFormat --input-path genefamilies.tsv --output-path table.qza
	$(ACTIVATE) && cd demo && qiime strain analyze --i-table table.qza --m-metadata-file metadata.tsv \
	  --p-outcome status --p-covariates age sex --output-dir results
	$(ACTIVATE) && cd demo && qiime tools export --input-path results/report.qzv --output-path report
	@echo "Open $(CURDIR)/demo/report/index.html in a browser."

# ALSO names other targets to run beside the set-up.
test test-rachis: export OMP_NUM_THREADS := 1
test:
	@$(MAKE) -j4 --output-sync=target $(ENVIRONMENTS) lint $(if $(CONDA),test-rachis) $(ALSO)
	$(ACTIVATE) && qiime dev refresh-cache 2>/dev/null
ifdef CONDA
	source ci/activate-cmdstan.sh && $(ACTIVATE) && $(PYTEST)
else
	$(ACTIVATE) && $(PYTEST) -m "not stan"
	@echo "Left out, for want of micromamba, mamba or conda: the Stan engine's tests, and both"
	@echo "pinned stacks. The rest ran on Python 3.11 with the newest libraries that it takes."
endif

test-rachis: .venv-rachis/.ready
	.venv-rachis/bin/python -m pytest -q -p no:cacheprovider $(RACHIS_TESTS) \
	  -m "not cli and not stan and not browser"

lint: .venv/.ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: .venv/.ready
	$(BIN)/mkdocs build --strict

# Both are long, above all with the R packages installed. ONLY names some of their scripts.
benchmark validate: export OMP_NUM_THREADS := 1
benchmark: ONLY ?= genes designs gene_trees horseshoe pglmm pathways happi reports sample_files cohort sweep
validate: ONLY ?= scoreboard messy_studies designs gene_paper gene_calibration horseshoe pglmm pglmm_figure_4 pathways happi
benchmark validate: .venv/.ready .cmdstan/.ready
	source ci/activate-cmdstan.sh && $(ACTIVATE) && for script in $(ONLY); do \
	  python -m $(if $(filter validate,$@),validation,benchmarks).$$script; done

dist: .venv/.ready
	$(BIN)/python -m build

# Into the QIIME 2 environment that is active.
install:
	python -m pip install .

clean:
	rm -rf build demo dist site
	find q2_strain -name '*.nb[ci]' -delete

RECIPE := pyproject.toml ci/test-env.sh ci/debian-qiime.sha256
.venv/.ready: $(RECIPE) ci/oldest-constraints.txt ci/framework-requirements.txt
	ci/test-env.sh .venv $(if $(CONDA),oldest,unpinned)
	touch $@

.venv-rachis/.ready: $(RECIPE) ci/newest-constraints.txt ci/qiime2_alias.py
	ci/test-env.sh .venv-rachis newest
	touch $@

.cmdstan/.ready:
	test -d .cmdstan/bin/cmdstan || ci/conda-create.sh .cmdstan cmdstan=2.39
	touch $@

browser:
	@if command -v chromium >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ]; then \
	  apt-get -qq update && apt-get -qq install -y --no-install-recommends chromium >/dev/null; \
	else echo "The reports' tests need Chromium: sudo apt-get install chromium"; fi
