# The tests' own C++ is compiled once and linked against each variant of the library.

UNIT_OBJECTS := $(patsubst %.cc,build/test-obj/%.o,$(wildcard tests/unit/*.cc))
MOUNT_OBJECTS := $(patsubst %.cc,build/test-obj/%.o,$(wildcard tests/mount/*.cc))
HARNESS_OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/harness/*.c))
LINK_TESTS = $(CXX) $(CFLAGS_$(VARIANT)) -o $@ $^ -lgmock -lgtest_main -lgtest $(LDLIBS)

# Google Test's header takes longer to compile than most tests do.
PRECOMPILED := build/test-obj/precompiled.h

$(PRECOMPILED).gch: tests/harness/testing.h
	@mkdir -p $(@D)
	grep '^#include <' $< >$(PRECOMPILED)
	$(CXX) $(CXX_FLAGS) -O0 -g1 -x c++-header -o $@ $(PRECOMPILED)

build/test-obj/%.o: %.cc $(PRECOMPILED).gch
	@mkdir -p $(@D)
	$(CXX) $(CXX_FLAGS) -O0 -g1 -include $(PRECOMPILED) -MMD -MP -c -o $@ $<

build/test-obj/tests/mount/protocol_test.o $(OUT)/obj/tests/fuzz/request.o: $(WIRE).h

$(OUT)/unit-tests: $(UNIT_OBJECTS) $(HARNESS_OBJECTS) $(OUT)/libregionfs.a
	$(LINK_TESTS)

$(OUT)/mount-tests: $(MOUNT_OBJECTS) $(HARNESS_OBJECTS) $(OUT)/libregionfs.a | build/faults.so
	$(LINK_TESTS)

# Loaded into a daemon of any variant, so it is built without a checker.
build/faults.so: tests/faults/faults.c tests/faults/fault.h
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) -O2 -g -shared -fPIC -o $@ $<

build/tsan/regionfs: build/tsan/obj/tests/tsan/reference_counts.o
build/tsan/regionfs: LDFLAGS += -Wl,--wrap=g_atomic_rc_box_release_full

# Only for VARIANT=fuzz, whose compiler is clang.
FUZZERS := $(patsubst tests/fuzz/%.c,build/fuzz/fuzz-%,$(wildcard tests/fuzz/*.c))
$(FUZZERS): build/fuzz/fuzz-%: build/fuzz/obj/tests/fuzz/%.o build/fuzz/libregionfs.a
	$(COMPILE) -fsanitize=fuzzer -o $@ $^ -Wl,--as-needed $(LDLIBS)

.PHONY: test test-long test-asan soak soak-balancing fuzz test-programs programs-plain programs-asan programs-tsan programs-fuzz test-objects

test-objects: $(UNIT_OBJECTS) $(MOUNT_OBJECTS) build/faults.so

programs-plain: build/regionfs build/unit-tests build/mount-tests

programs-asan: test-objects
	@$(MAKE) VARIANT=asan build/asan/regionfs build/asan/unit-tests build/asan/mount-tests

programs-tsan: test-objects build/regionfs
	@$(MAKE) VARIANT=tsan build/tsan/regionfs build/tsan/mount-tests

# Warnings are for gcc to judge.
programs-fuzz: build/regionfs
	@$(MAKE) VARIANT=fuzz CC=clang CPPFLAGS=-w $(FUZZERS)

test-programs: deps
	@$(MAKE) $(PARALLEL) -s programs-plain $(if $(FILTER),,programs-asan programs-tsan programs-fuzz)

test: test-programs ## Run every test; FILTER='Tree.*' runs a few, without the checkers
	@tests/run $(if $(FILTER),only '$(FILTER)',all)

test-long: deps ## Run the tests that are too heavy for `make test`
	@$(MAKE) $(PARALLEL) -s programs-plain programs-asan
	@tests/run long

test-asan: deps ## Run the unit and mount tests under ASan, even the slowest; it takes FILTER
	@$(MAKE) $(PARALLEL) -s programs-asan
	@tests/run asan '$(or $(FILTER),*)'

soak: deps ## Run the model, crash, fault and space tests at length, as root (about an hour)
	@$(MAKE) $(PARALLEL) -s programs-plain programs-tsan
	@tests/run soak

soak-balancing: ## Check that ten minutes of measuring capacities move nothing, as root
	@NOISE_SECONDS=600 DAEMON_SECONDS=850 $(MAKE) --no-print-directory test FILTER='Balancing.*NotNoise'

fuzz: deps ## Run each fuzz target for FUZZ_SECONDS (default 300)
	@$(MAKE) $(PARALLEL) -s programs-fuzz
	@tests/run fuzz
