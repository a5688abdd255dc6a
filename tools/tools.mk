# demo, picture, lint, bench and soak. Each installs what it needs and then builds in a recursive
# make, so that the compiler is never started before it exists.

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo picture lint lint-quick lint-tidy bench soak

demo:
	@tools/setup.sh demo
	@$(MAKE) all
	$(SUDO) $(BUILD)/systoll gen null --runtime 1
	$(SUDO) tools/demo.sh $(BUILD)/systoll

# Renews docs/top.svg, and prints the README's sample.
picture:
	@tools/setup.sh soak test
	@$(MAKE) all
	$(SUDO) env SYSTOLL=$(SYSTOLL) /usr/bin/python3 -B tools/picture.py

# `make soak` runs every part, one after another, and ends by listing those that failed.
# `make soak-stress` runs one.
SOAK_PARTS := files waits runtimes requests fio corpus deploys guests long analyzer fuzz stress investigations churn static containers service fresh
.PHONY: $(SOAK_PARTS:%=soak-%) soak-programs

soak:
	@failed=; for part in $(SOAK_PARTS); do $(MAKE) soak-$$part || failed="$$failed soak-$$part"; done; \
		[ -z "$$failed" ] || { echo "soak failed:$$failed" >&2; exit 1; }; echo "soak passed"

soak-programs:
	@tools/setup.sh soak test
	@$(MAKE) programs-live programs-guest

soak-files: soak-programs
	$(SUDO) env SYSTOLL_TEST_FILES=1000000 SYSTOLL_TEST_CONNECTIONS=100000 $(BUILD)/tests/live-tests \
		--gtest_filter='Cache.Many*:Objects.*Many*'

soak-waits: soak-programs
	@$(MAKE) $(BUILD)/tests/soak-tests
	$(SUDO) $(BUILD)/tests/soak-tests --gtest_filter='-GenFio.*:Profile/*:PySpy.*:Requests/*'

soak-runtimes: soak-programs
	@$(MAKE) $(BUILD)/tests/soak-tests programs-runtimes
	$(SUDO) $(BUILD)/tests/soak-tests --gtest_filter='Profile/*:PySpy.*'

soak-requests: soak-programs
	@$(MAKE) $(BUILD)/tests/soak-tests $(addprefix $(BUILD)/tests/,go-service classes/Split.class)
	$(SUDO) $(BUILD)/tests/soak-tests --gtest_filter='Requests/*'
	$(SUDO) $(BUILD)/tests/live-tests --gtest_filter='ManyConnections.*'

soak-fio: soak-programs
	@$(MAKE) $(BUILD)/tests/soak-tests
	$(SUDO) $(BUILD)/tests/soak-tests --gtest_filter='GenFio.*'
	/usr/bin/python3 -B tests/soak/fio_examples.py $(SYSTOLL) $$(tools/guest/fetch-layer.sh fio fio-examples)

# CORPUS="nginx --checks exact" picks some of it.
soak-corpus:
	@tools/setup.sh soak test
	@$(MAKE) all
	$(SUDO) env SYSTOLL=$(SYSTOLL) /usr/bin/python3 -B tests/corpus/score.py $(CORPUS)

soak-deploys:
	@tools/setup.sh soak test
	@$(MAKE) all
	$(SUDO) env SYSTOLL=$(SYSTOLL) /usr/bin/python3 -B tests/corpus/deploys.py $(CORPUS)

soak-guests: soak-programs
	+tests/run.sh $(BUILD) guest every-guest

soak-long: soak-programs
	+tests/run.sh $(BUILD) long

soak-analyzer:
	$(MAKE) lint BUILD=$(BUILD)/analyzed TIDY_CHECKS= TIDY_FOLDERS=

soak-fuzz:
	$(MAKE) fuzz

soak-stress: soak-programs
	tools/stress.sh 6.1 6.12

soak-investigations: soak-programs
	for each in tools/investigate/[1-5]*.sh; do $$each || exit; done

soak-churn: soak-programs
	$(SUDO) tools/churn-memory.sh

soak-static:
	$(MAKE) test-static
	$(MAKE) test-arm64

soak-containers: soak-programs
	$(MAKE) image
	tools/guest/run.sh --systemd --memory 3072 --disk 4G --timeout 1800 --module overlay \
		--layer $$(tools/guest/fetch-layer.sh runtimes podman crun docker.io dbus) tests/soak/containers.sh $(BUILD)

soak-service: soak-programs
	$(MAKE) deb
	tools/guest/run.sh --systemd --disk 1G tests/soak/service.sh $(BUILD)/systoll_*.deb

soak-fresh:
	@tools/setup.sh soak
	$(MAKE) deb
	$(SUDO) tools/fresh-root.sh $(BUILD)/systoll_*.deb
	$(SUDO) tools/fresh-root.sh

# Benchmarks. BENCH="truth overhead" picks some; BENCH=--help lists them. Each rewrites its section
# of the page FIGURES, unless that is empty.

BENCH_SKELETON := $(BPF_BUILD)/tools/bench/empty_pair.skel.h
BENCH_FLAGS := -Itests -isystem $(BPF_BUILD)/tools/bench
BENCH_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tools/bench/*.cpp))
SYSTOLL ?= $(BUILD)/systoll
FIGURES ?= docs/figures.md

bench:
	@tools/setup.sh bench
	@$(MAKE) all $(BUILD)/systoll-bench $(BUILD)/tests/workload \
		$(if $(filter startup recording,$(or $(BENCH),startup)),$(RELEASES)) \
		$(if $(filter profile-serve,$(or $(BENCH),profile-serve)),programs-runtimes)
	@$(SUDO) env SYSTOLL=$(SYSTOLL) $(BUILD)/systoll-bench --page=$(FIGURES) $(BENCH)

# Some benchmarks hold this build against earlier releases, which come from the git history.
RELEASES := $(BUILD)/releases/844be9a/build/systoll $(BUILD)/releases/8fbfbae/build/systoll
$(RELEASES): $(BUILD)/releases/%/build/systoll:
	@mkdir -p $(BUILD)/releases/$*
	git archive $* | tar -xC $(BUILD)/releases/$*
	@$(MAKE) -C $(BUILD)/releases/$* BUILD=build all

$(BENCH_OBJECTS): private CPPFLAGS += $(BENCH_FLAGS)
$(addprefix $(BUILD)/tools/bench/,io.o overhead.o): | $(BENCH_SKELETON)

$(BUILD)/systoll-bench: $(BENCH_OBJECTS) $(PLAIN_SUPPORT_OBJECTS) $(LIBRARY)
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# Lint. A stamp records that a file, with the headers it includes, passed clang-tidy.

# `make soak` adds the slow path-sensitive analyzer, and takes each file alone, which finds one
# that lacks an include. Here the folders that compile as one unit are checked as one.
TIDY_CHECKS ?= -clang-analyzer-*
TIDY_FOLDERS ?= $(FOLDERS) $(addprefix tests/,unit live live/workloads guest soak support) tools/bench
# Version 22 is the first that does not search system headers, which makes it several times faster.
TIDY := clang-tidy-22 --quiet --checks='$(TIDY_CHECKS)'
TIDY_SOURCES := $(filter-out $(wildcard $(TIDY_FOLDERS:%=%/*.cpp)), \
	$(shell find bpf user tests tools -name '*.c' -o -name '*.cpp'))
TIDY_CONFIGS := $(wildcard .clang-tidy */.clang-tidy */*/.clang-tidy)

lint:
	@tools/setup.sh lint
	@$(MAKE) --keep-going --output-sync lint-quick lint-tidy

lint-quick: $(BUILD)/ruff/bin/ruff
	@tools/lint.sh
	@$< check --quiet --no-cache tests tools
	@$< format --quiet --no-cache --diff tests tools

# Debian 12 has no package of it.
$(BUILD)/ruff/bin/ruff:
	@/usr/bin/python3 -m venv $(BUILD)/ruff
	@$(BUILD)/ruff/bin/pip install --quiet ruff==0.8.4

lint-tidy: $(TIDY_FOLDERS:%=$(BUILD)/tidy/%/unity.cpp.ok) $(TIDY_SOURCES:%=$(BUILD)/tidy/%.ok)

$(BUILD)/tidy/%.c.ok: private TIDY_FLAGS = $(WARNINGS)
$(BUILD)/tidy/%.bpf.c.ok: private TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/%.cpp.ok: private TIDY_FLAGS = $(TIDY_CXXFLAGS) -include-pch $(TIDY_PCH)

TIDY_CXXFLAGS = $(CPPFLAGS) $(BENCH_FLAGS) -std=c++20 $(WARNINGS) -DSYSTOLL_LINT
TIDY_PCH = $(BUILD)/tidy/tools/precompiled.pch
TIDY_TESTS_PCH = $(BUILD)/tidy/tests/support/precompiled.pch
$(BUILD)/tidy/tests/%.cpp.ok: private TIDY_PCH = $(TIDY_TESTS_PCH)

$(BUILD)/tidy/%.pch: %.h $(PACKAGES)
	@mkdir -p $(@D)
	@clang++-22 $(TIDY_CXXFLAGS) $(PCH_FLAGS) $< -o $@

TIDY_NEEDS = $(TIDY_CONFIGS) | $(SKELETONS) $(BENCH_SKELETON) $(TIDY_PCH) $(TIDY_TESTS_PCH)
# The count of warnings that clang-tidy hid in system headers is all that a clean file prints.
CHECK = $(TIDY) $< -- $(TIDY_FLAGS) -Wp,-MMD,$(@:.ok=.d) -Wp,-MP,-MT,$@ >$@ 2>&1 || \
	{ grep -v 'warnings generated' $@; false; }

$(BUILD)/tidy/%.ok: % $(TIDY_NEEDS)
	@echo "  TIDY  $<"
	@mkdir -p $(@D)
	@$(CHECK)

$(BUILD)/tidy/%/unity.cpp.ok: $(BUILD)/tidy/%/unity.cpp $(TIDY_CONFIGS:%=$(BUILD)/tidy/%) $(TIDY_NEEDS)
	@echo "  TIDY  $*"
	@$(CHECK)

# Included, not joined, since clang-tidy's messages ignore #line.
$(BUILD)/tidy/%/unity.cpp: %/.
	@mkdir -p $(@D)
	@printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' $(abspath $(sort $(wildcard $*/*.cpp))) >$@

# It looks for its settings above the file that it is given.
$(TIDY_CONFIGS:%=$(BUILD)/tidy/%): $(BUILD)/tidy/%: %
	@install -D -m 644 $< $@
