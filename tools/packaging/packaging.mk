# static, static-arm64, install, deb and image, and the tests of what they make.

PREFIX ?= /usr/local
PACKAGING := tools/packaging
SYSROOT = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/systoll/arm64

.PHONY: static static-arm64 install deb image test-static test-arm64

static:
	@tools/setup.sh build
	@$(MAKE) $(BUILD)/systoll-static

# glibc warns of every name lookup in a static program. base/caller.cpp makes those safe.
$(BUILD)/systoll-static: private SIMDJSON :=
$(BUILD)/systoll-static: $(OBJECTS) $(BUILD)/simdjson/simdjson.o
	@echo "  LINK  $@"
	@$(CXX) $(CROSS) $(CXXFLAGS) $(LDFLAGS) -static -s $^ $(LDLIBS) -o $@ 2>$@.log || { cat $@.log; false; }

$(BUILD)/simdjson/simdjson.o:
	@$(PACKAGING)/fetch-simdjson.sh $(@:.o=.cpp)
	@echo "  CXX   $(@:.o=.cpp)"
	@$(CXX) $(CROSS) -std=c++20 $(OPTIMIZE) -w -c $(@:.o=.cpp) -o $@

image: static
	@tools/setup.sh image
	@$(PACKAGING)/image.sh $(BUILD)/systoll-static $(shell dpkg --print-architecture) $(BUILD)/systoll-image.tar

static-arm64:
	@tools/setup.sh cross
	@$(PACKAGING)/fetch-arm64.sh $(SYSROOT)
	@$(MAKE) BUILD=$(BUILD)/arm64 ARCH=aarch64 LDFLAGS=-fuse-ld=lld \
		CROSS="--target=aarch64-linux-gnu --sysroot=$(SYSROOT)" $(BUILD)/arm64/systoll-static

test-static:
	@tools/setup.sh test
	@$(MAKE) static
	@for kernel in 6.1 6.12; do tests/bare.sh $(BUILD)/systoll-static $$kernel || exit; done

test-arm64: static-arm64
	@tests/bare.sh $(BUILD)/arm64/systoll-static $(SYSROOT)

install: all
	@$(PACKAGING)/install.sh $(BUILD)/systoll "$(DESTDIR)" "$(PREFIX)"

deb:
	@tools/setup.sh build deb
	@$(MAKE) all
	@$(PACKAGING)/deb.sh $(BUILD)
