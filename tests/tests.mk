# `make test`, or one of its parts: test-unit, test-live, test-guest.

TESTS := $(BUILD)/tests
objects_in = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard $(addsuffix /*.cpp,$(1))))

UNIT_OBJECTS := $(call objects_in,tests/unit)
LIVE_OBJECTS := $(call objects_in,tests/live)
GUEST_OBJECTS := $(call objects_in,tests/guest)
SUPPORT_OBJECTS := $(call objects_in,tests/support)
WORKLOAD_OBJECTS := $(call objects_in,tests/live/workloads)
# Benchmarks link process.o and tmux.o too, and have no use for googletest.
GTEST_OBJECTS := $(UNIT_OBJECTS) $(LIVE_OBJECTS) $(GUEST_OBJECTS) \
	$(filter-out %/process.o %/tmux.o,$(SUPPORT_OBJECTS))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test test-unit test-live test-guest programs-unit programs-live programs-guest

# Packages must be in place before anything compiles, hence the second make.
test test-unit test-live test-guest:
	@tools/setup.sh test
	@$(MAKE) $(addprefix programs-,$(TEST_PARTS))
	@tests/run.sh $(BUILD) $(TEST_PARTS)

test: TEST_PARTS := unit live guest
test-unit: TEST_PARTS := unit
test-live: TEST_PARTS := live
test-guest: TEST_PARTS := guest

programs-unit: $(TESTS)/unit-tests
	@$(MAKE) BUILD=$(BUILD)/sanitize OPTIMIZE="-O0 -g1 $(SANITIZERS)" $(BUILD)/sanitize/tests/unit-tests
programs-live: $(BUILD)/systoll $(TESTS)/workload $(TESTS)/live-tests
programs-guest: programs-live $(TESTS)/guest-tests

$(TESTS)/unit-tests: $(UNIT_OBJECTS) $(call objects_in,user/base user/model user/report) \
	$(filter-out %/terminal.o %/live_view.o,$(call objects_in,user/top))
$(TESTS)/live-tests: $(LIVE_OBJECTS) $(SUPPORT_OBJECTS) $(call objects_in,user/base)
$(TESTS)/guest-tests: $(GUEST_OBJECTS) $(SUPPORT_OBJECTS) $(call objects_in,user/base)
$(TESTS)/unit-tests $(TESTS)/live-tests $(TESTS)/guest-tests:
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) $^ -lgtest_main -lgmock -lgtest -o $@

# Static, so that no dynamic loader adds calls to the known counts.
$(TESTS)/workload: $(WORKLOAD_OBJECTS)
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) -static $^ -o $@

$(GTEST_OBJECTS): $(TESTS)/precompiled.pch
$(GTEST_OBJECTS): private CXXFLAGS += -O0 -include-pch $(TESTS)/precompiled.pch

$(TESTS)/precompiled.pch: tests/support/precompiled.h
	@echo "  PCH   $<"
	@mkdir -p $(@D)
	@$(CXX) $(CPPFLAGS) $(CXXFLAGS) -O0 -fpch-instantiate-templates -MD -MP -x c++-header $< -o $@
