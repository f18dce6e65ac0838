# Each target does its own set-up on Debian or Ubuntu. docs/development.md describes them.

TOOLS := $(CURDIR)/.cache/tools
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/acl-dev
COMMA := ,
JOBS ?= $(shell nproc)
PACKAGES := $(wildcard packages/acl-*)
SOURCES := $(shell find packages \( -name tests -o -name build -o -name '*.egg-info' -o -name __pycache__ \) -prune \
	-o -type f -print) setup.py pyproject.toml MANIFEST.in LICENSE

export ACL_DEV_CACHE := $(CACHE)
export ACL_TEST_CLASSIFIERS ?= $(CACHE)/classifiers-v1
export ACL_TEST_STREAMS ?= $(CACHE)/streams-v2
export UV_PYTHON_DOWNLOADS := never
override PHOTO := $(value PHOTO)
export PHOTO

# Two caches serve the repeated builds of acl-neon, each in another temporary folder. pyenv's Pythons join tox's matrix.
PYENV_PYTHONS := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[1-9]*/bin)
WITH_TOOLS := CYTHON_CACHE_DIR="$(CACHE)/cython" CCACHE_NOHASHDIR=1 \
	PATH="$(TOOLS)/bin:/usr/lib/ccache:$$PATH$(subst $() ,,$(PYENV_PYTHONS:%=:%))"

.PHONY: help demo test test-slow test-inputs dist bench bench-compat bench-resources bench-arm classifiers stream-models clean system-build system-test system-slow system-arm
.NOTPARALLEL:

help:
	@echo 'make demo [PHOTO=file]   build for this processor into .venv, and classify a photo'
	@echo 'make test                lint, and the tests of each package on Python 3.11 to 3.13'
	@echo 'make test-slow           sanitizers, emulators, installs, whole models on software GPUs'
	@echo 'make dist                sdists and wheels, into dist/'
	@echo 'make bench [ARGS=...]    CPU latency, transformers, sequences and changing shapes beside other engines; try ARGS=--help'
	@echo 'make bench-compat        only its last table: published packages on acl and on their own engines'
	@echo 'make bench-resources     start-up, memory, scaling, idle CPU, new shapes, long texts, low precision and the GEMM tile'
	@echo 'make bench-arm           instructions and estimated cycles on an emulated Arm, beside other engines'
	@echo 'make clean               remove what was built here'

demo: .venv/installed
	.venv/bin/acl classify -- "$${PHOTO:-$$(echo .venv/lib/*/site-packages/skimage/data/chelsea.png)}"

test: system-test dist
	@$(WITH_TOOLS) tox run-parallel --parallel $(JOBS) --parallel-no-spinner $(if $(ENV),-e $(ENV)) -- $(ARGS)

test-slow: system-slow test-inputs
	@$(WITH_TOOLS) tox run-parallel --parallel $(JOBS) --parallel-no-spinner $(if $(ENV),-e $(ENV),-m slow) -- $(ARGS)

# Any ARGS but --quick choose among the tables of models, and so leave the packages out.
bench: test-inputs stream-models
	@$(WITH_TOOLS) tox run --quiet -e bench$(if $(filter-out --quick,$(ARGS)),,$(COMMA)bench-compat) -- $(ARGS)

bench-compat: system-build dist
	@$(WITH_TOOLS) tox run --quiet -e $@ -- $(ARGS)

bench-resources: test-inputs stream-models
	@$(WITH_TOOLS) tox run --quiet -e $@ -- $(ARGS)

bench-arm: system-arm test-inputs
	@$(WITH_TOOLS) tox run --quiet -e $@ -- $(ARGS)

# Side by side, since on a new machine each takes minutes and leaves cores idle.
test-inputs: system-build
	@$(MAKE) --silent classifiers & $(MAKE) --silent dist; built=$$?; wait $$! && exit $$built

dist: dist/.built

classifiers: system-build
	@scripts/classifiers.sh "$$ACL_TEST_CLASSIFIERS"

stream-models: classifiers
	@scripts/stream_models.sh "$$ACL_TEST_STREAMS" "$$ACL_TEST_CLASSIFIERS"

clean:
	rm -rf .venv .tox .cache build dist *.egg-info packages/*/build packages/*/src/*.egg-info

system-build system-test system-slow system-arm:
	@scripts/system_packages.sh $(@:system-%=%)

.venv/installed: $(SOURCES) | system-build
	@scripts/install_demo.sh .venv
	@touch $@

.cache/tools/installed: | system-build
	scripts/new_venv.sh "$(TOOLS)"
	"$(TOOLS)/bin/python" -m pip install --quiet 'tox>=4.40' tox-uv
	@touch $@

# Each wheel is built from its sdist, which proves the sdist complete.
dist/.built: $(SOURCES) | .cache/tools/installed
	rm -rf dist
	@for package in $(PACKAGES); do $(WITH_TOOLS) scripts/build.sh --out-dir dist $$package || exit; done
	@$(WITH_TOOLS) scripts/build.sh --out-dir dist --sdist .
	@touch $@
