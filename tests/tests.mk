# `make test`, or one of its parts: test-unit, test-live, test-guest.

TESTS := $(BUILD)/tests
UNIT_OBJECTS := $(TESTS)/unit/unity.o
LIVE_OBJECTS := $(TESTS)/live/unity.o
GUEST_OBJECTS := $(TESTS)/guest/unity.o
SOAK_OBJECTS := $(TESTS)/soak/unity.o
SUPPORT_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/support/*.cpp))
# Benchmarks link these too, and have no use for googletest.
PLAIN_SUPPORT_OBJECTS = $(addprefix $(BUILD)/tests/support/,process.o runtimes.o scratch.o servers.o tmux.o)
GTEST_OBJECTS := $(UNIT_OBJECTS) $(LIVE_OBJECTS) $(GUEST_OBJECTS) $(SOAK_OBJECTS) \
	$(filter-out $(PLAIN_SUPPORT_OBJECTS),$(SUPPORT_OBJECTS))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test test-unit test-live test-guest programs-unit programs-live programs-guest \
	programs-sanitized

# The script builds what it runs, some of it while other tests run. Packages must come first.
test test-unit test-live test-guest:
	@tools/setup.sh test
	+@tests/run.sh $(BUILD) $(if $(filter test,$@),unit live guest,$(@:test-%=%))

programs-unit: $(TESTS)/unit-tests
programs-live: $(BUILD)/systoll $(TESTS)/workload $(TESTS)/live-tests $(TESTS)/list-metrics \
	$(TESTS)/callers-omit $(TESTS)/callers-no-omit
programs-guest: $(BUILD)/systoll $(TESTS)/workload $(TESTS)/guest-tests

# One make builds them, since they share objects. Checks that are calls compile faster.
SANITIZED ?= systoll tests/unit-tests
programs-sanitized: $(SKELETONS)
	@$(MAKE) BUILD=$(BUILD)/sanitize BPF_BUILD=$(BPF_BUILD) \
		OPTIMIZE="-O0 $(SANITIZED_DEBUG) $(SANITIZERS) -fsanitize-address-outline-instrumentation \
		-fsanitize-ignorelist=tests/sanitizer-ignorelist.txt" \
		$(addprefix $(BUILD)/sanitize/,$(SANITIZED))

$(TESTS)/unit-tests: $(UNIT_OBJECTS) $(TESTS)/support/scratch.o \
	$(addprefix $(BUILD)/tools/bench/,bench.o page.o) $(LIBRARY)
$(TESTS)/live-tests: $(LIVE_OBJECTS) $(SUPPORT_OBJECTS) $(LIBRARY)
$(TESTS)/guest-tests: $(GUEST_OBJECTS) $(SUPPORT_OBJECTS) $(LIBRARY)
$(TESTS)/soak-tests: $(SOAK_OBJECTS) $(SUPPORT_OBJECTS) $(LIBRARY)
# The linker must drop the unused code of precompiled.o: some calls what the libraries do not export.
$(addprefix $(TESTS)/,unit-tests live-tests guest-tests soak-tests): $(TESTS)/precompiled.o
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) -Wl,--gc-sections $^ -lgtest_main -lgmock -lgtest $(LDLIBS) -o $@

# Static, so that no dynamic loader adds calls to the known counts.
$(TESTS)/workload: $(TESTS)/live/workloads/unity.o
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) -static $^ -luring -o $@

$(TESTS)/callers-%: tests/live/callers/main.cpp tests/live/callers/library.cpp
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	@$(CXX) $(CXXFLAGS) -f$*-frame-pointer -fPIC -shared -Wl,-soname,$(@F).so $(word 2,$^) -o $@.so
	@$(CXX) $(CXXFLAGS) -f$*-frame-pointer -fPIE -pie $< $@.so -Wl,-rpath,'$$ORIGIN' -o $@

$(TESTS)/list-metrics: $(TESTS)/promises/list_metrics.o $(LIBRARY)
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) $^ $(LDLIBS) -o $@

# The programs that runtime_stacks_test.cpp traces. GO picks another Go than Debian's.
GO ?= $(firstword $(wildcard /usr/bin/go) go)
CALLERS := tests/live/callers
programs-live: $(addprefix $(TESTS)/,go-plain go-stripped go-stuck go-cgo-pie-stripped layers-shared \
	layers-static bare-omit bare-no-omit)

$(TESTS)/go-stripped $(TESTS)/go-stuck: private GO_FLAGS := -ldflags='-s -w'
$(TESTS)/go-cgo-pie-stripped: private GO_FLAGS := -ldflags='-s -w' -buildmode=pie
$(TESTS)/go-cgo-pie-stripped: $(CALLERS)/journal_cgo.go
$(TESTS)/go-plain $(TESTS)/go-stripped $(TESTS)/go-cgo-pie-stripped: $(CALLERS)/journal.go
$(TESTS)/go-split $(TESTS)/go-service $(TESTS)/go-stuck: $(TESTS)/go-%: tests/live/runtimes/%.go
$(addprefix $(TESTS)/go-,plain stripped cgo-pie-stripped split service stuck):
	@echo "  GO    $@"
	@GOCACHE=$(abspath $(TESTS))/cache-of-go CGO_ENABLED=1 CC=gcc $(GO) build $(GO_FLAGS) -o $@ $^

$(TESTS)/layers-shared: private LAYERS_FLAGS := -luv
# glibc makes the linker warn of a static getpwuid_r, which this program never reaches.
$(TESTS)/layers-static: private LAYERS_FLAGS := -static -luv_a \
	-Wl,--wrap=getpwuid_r,--defsym=__wrap_getpwuid_r=abort
$(TESTS)/layers-shared $(TESTS)/layers-static: $(TESTS)/live/callers/layers.o
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) $< $(LAYERS_FLAGS) -o $@

$(TESTS)/bare-omit $(TESTS)/bare-no-omit: $(TESTS)/bare-%: $(CALLERS)/bare.cpp
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	@$(CXX) $(CXXFLAGS) -f$*-frame-pointer -fno-exceptions -fno-asynchronous-unwind-tables \
		-nostartfiles $< -o $@

# The programs of support/runtimes.h.
.PHONY: programs-runtimes
programs-live programs-guest programs-runtimes: $(addprefix $(TESTS)/,split-cpp go-split classes/Split.class)
programs-runtimes: $(addprefix $(TESTS)/,split-rust go-service)
	@tools/fetch-runtimes.sh $(BUILD)/runtimes

$(TESTS)/split-cpp: $(TESTS)/live/runtimes/split.o
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) -Wl,--build-id $< -o $@

$(TESTS)/split-rust: tests/live/runtimes/split.rs
	@echo "  RUST  $@"
	@/usr/bin/rustc -O $< -o $@

$(TESTS)/classes/Split.class: $(wildcard tests/live/runtimes/*.java)
	@echo "  JAVA  $(@D)"
	@/usr/lib/jvm/default-java/bin/javac -d $(@D) $^

$(TESTS)/%.o $(BUILD)/tidy/tests/%.ok: private CPPFLAGS += -DSYSTOLL_SOURCE='"$(CURDIR)"'

# `make fuzz`. It starts from the fixtures and seeds, also as plain text, and keeps what it finds in
# the build.
FUZZ_SECONDS ?= 600
FUZZERS := reader history jobs runtimes
FUZZ ?= $(FUZZERS)
.PHONY: fuzz
fuzz:
	@tools/setup.sh test
	@$(MAKE) BUILD=$(BUILD)/fuzz OPTIMIZE="-O1 -g1 $(SANITIZERS) -fsanitize=fuzzer-no-link" \
		$(addprefix $(BUILD)/fuzz/,$(FUZZERS:%=%-fuzz) seeds)
	@mkdir -p $(FUZZERS:%=$(BUILD)/fuzz/corpus/%)
	@for each in tests/fixtures/releases/*/*.gz; do \
		cp $$each $(BUILD)/fuzz/corpus/reader/$$(echo $$each | tr / -) || exit; done
	@$(BUILD)/fuzz/seeds $(BUILD)/fuzz/corpus
	@gunzip --keep --force $(BUILD)/fuzz/corpus/reader/*.gz
	for each in $(FUZZ); do $(BUILD)/fuzz/$$each-fuzz -max_total_time=$(FUZZ_SECONDS) -max_len=16384 \
		-timeout=10 -artifact_prefix=$(BUILD)/fuzz/ $(BUILD)/fuzz/corpus/$$each || exit; done

$(BUILD)/%-fuzz: $(TESTS)/fuzz/%_fuzz.o $(TESTS)/support/scratch.o $(LIBRARY)
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) -fsanitize=fuzzer $^ $(LDLIBS) -o $@

$(BUILD)/seeds: $(TESTS)/fuzz/seeds.o $(TESTS)/support/scratch.o $(LIBRARY)
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) $^ $(LDLIBS) -o $@

# These objects call the code that is compiled with the header, so they change with it.
$(GTEST_OBJECTS): $(TESTS)/precompiled.pch
$(GTEST_OBJECTS): private CXXFLAGS += -O0
$(GTEST_OBJECTS): private PCH = $(TESTS)/precompiled.pch

$(TESTS)/precompiled.pch: tests/support/precompiled.h $(PACKAGES)
	@echo "  PCH   $<"
	@mkdir -p $(@D)
	@$(CXX) $(CPPFLAGS) $(CXXFLAGS) -O0 -fpch-codegen $(PCH_FLAGS) $< -o $@

$(TESTS)/precompiled.o: $(TESTS)/precompiled.pch
	@echo "  CXX   $<"
	@$(CXX) $(CXXFLAGS) -O0 -c $< -o $@
