# `make` builds build/systoll. See the README for the other targets.

BUILD ?= build
# Builds that differ only in their C++ flags can share one.
BPF_BUILD ?= $(BUILD)
ARCH ?= $(shell uname -m)
CLANG ?= clang-19
CXX := clang++-19
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
OPTIMIZE ?= -O2
MAKEFLAGS += --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif

WARNINGS := -Wall -Wextra -Werror
BPF_FOLDERS := $(patsubst %/,%,$(wildcard bpf/*/ bpf/subjects/*/))
CPPFLAGS += -Iuser $(BPF_FOLDERS:%=-I%) $(BPF_FOLDERS:%=-isystem $(BPF_BUILD)/%)
CXXFLAGS += -std=c++20 $(OPTIMIZE) $(WARNINGS) -fstack-protector-strong -pthread
SIMDJSON := -lsimdjson
LDLIBS += -lbpf -ldw -lelf -lz -lzstd -liberty $(SIMDJSON) -laio -luring -lncursesw -ltinfo -levent_extra -levent_core

BPF_ARCH_x86_64 := x86
BPF_ARCH_aarch64 := arm64
# The host's headers supply only fixed-width types and BPF's own constants. The verifier's time, which
# is most of start-up, goes by the size of the code, so no loop is unrolled unless it asks.
BPF_FLAGS := -Ibpf/core -Ibpf/time -Ibpf/subjects -target bpf -mcpu=v3 -O2 -fno-unroll-loops -g $(WARNINGS) \
	-D__TARGET_ARCH_$(BPF_ARCH_$(ARCH)) \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu -fdebug-prefix-map=$(CURDIR)=.

BPF_SOURCES := $(wildcard $(BPF_FOLDERS:%=%/*.bpf.c))
BPF_HEADERS := $(wildcard $(BPF_FOLDERS:%=%/*.h))
SKELETONS := $(BPF_SOURCES:%.bpf.c=$(BPF_BUILD)/%.skel.h)
# A folder's sources compile as one unit, since each would instantiate the same templates again.
# So two of them cannot give one name to different local things.
FOLDERS := $(patsubst %/,%,$(sort $(dir $(wildcard user/*.cpp user/*/*.cpp user/*/*/*.cpp))))
OBJECTS := $(FOLDERS:%=$(BUILD)/%/unity.o)

.PHONY: all skeletons clean
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(BUILD)/systoll
skeletons: $(SKELETONS)

$(BUILD)/systoll: $(OBJECTS)
	@echo "  LINK  $@"
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# For the tests and benchmarks.
LIBRARY := $(BUILD)/libsystoll.a
$(LIBRARY): $(filter-out $(BUILD)/user/unity.o $(BUILD)/user/cli/%,$(OBJECTS))
	@rm -f $@
	@$(AR) rcsTP $@ $^

PCH = $(BUILD)/tools/precompiled.pch
PCH_FLAGS = -fpch-instantiate-templates -MD -MP -x c++-header
# An upgrade changes headers without making them newer, and clang refuses a header that is stale.
PACKAGES := $(wildcard /var/lib/dpkg/status)

# On huge pages, clang and clang-tidy are 5 to 10% faster.
$(BUILD)/%.o $(BUILD)/tidy/%.ok: export GLIBC_TUNABLES := glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000

COMPILE = $(CXX) $(CROSS) $(CPPFLAGS) $(CXXFLAGS) -include-pch $(PCH) -MD -MP -c $< -o $@

$(BUILD)/%.o: %.cpp | $(PCH)
	@echo "  CXX   $<"
	@mkdir -p $(@D)
	@$(COMPILE)

$(BUILD)/%/unity.o: $(BUILD)/%/unity.cpp | $(PCH)
	@echo "  CXX   $*"
	@$(COMPILE) -iquote $*

# Joined, not included, since clang warns of unused constants only in the main file. The folder
# itself changes when a source is deleted.
$(BUILD)/%/unity.cpp: $$(sort $$(wildcard $$*/*.cpp)) %/.
	@mkdir -p $(@D)
	@awk 'FNR == 1 { print "#line 1 \"" FILENAME "\"" } 1' $(filter %.cpp,$^) >$@

$(PCH): tools/precompiled.h $(PACKAGES)
	@echo "  PCH   $<"
	@mkdir -p $(@D)
	@$(CXX) $(CROSS) $(CPPFLAGS) $(CXXFLAGS) $(PCH_FLAGS) $< -o $@

$(filter $(BUILD)/user/trace/% $(BUILD)/user/subjects/%,$(OBJECTS)): | $(SKELETONS)

# An object called NAME_by_cast includes NAME's source.
$(BPF_BUILD)/%.bpf.o: %.bpf.c $$(subst _by_cast,,$$*).bpf.c $(BPF_HEADERS)
	@echo "  BPF   $<"
	@mkdir -p $(@D)
	@$(CLANG) $(BPF_FLAGS) -c $< -o $@.debug
	@$(BPFTOOL) gen object $@ $@.debug

$(BPF_BUILD)/%.skel.h: $(BPF_BUILD)/%.bpf.o
	@$(BPFTOOL) gen skeleton $< name $(notdir $*)_bpf >$@

clean:
	rm -rf $(BUILD)

-include tests/tests.mk tools/tools.mk tools/packaging/packaging.mk
# The builds with other flags, such as build/sanitize, read their own.
-include $(shell find $(addprefix $(BUILD)/,user tests tools tidy) -name '*.d' 2>/dev/null)
