# `make help` lists the targets.

PACKAGES := build-essential pkg-config fuse3 libfuse3-dev librocksdb-dev libglib2.0-dev libjansson-dev \
	libcsv-dev libstemmer-dev libxxhash-dev libsodium-dev liblz4-dev libzstd-dev \
	libssl-dev libcurl4-openssl-dev libprotobuf-c-dev protobuf-c-compiler libsystemd-dev \
	libsqlite3-dev zlib1g-dev libnifti2-dev libmicrohttpd-dev
TEST_PACKAGES := libgtest-dev libgmock-dev bats jq acl attr rsync git sqlite3 fio vim-tiny e2fsprogs \
	etcd-server etcd-client iproute2 procps python3 time mricron-data clang libclang-rt-14-dev clang-format clang-tidy \
	shellcheck debhelper lintian man-db systemd systemd-container dbus plocate strace flake8 mypy eslint

# A variant is the same program built for a checker, in a directory of its own.
VARIANT ?=
OUT := build$(VARIANT:%=/%)
CFLAGS ?= -O2 -g
CFLAGS_asan := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CFLAGS_tsan := -O1 -g1 -fsanitize=thread
CFLAGS_fuzz := -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

LIBRARIES := glib-2.0 fuse3 jansson libxxhash libsodium liblz4 libzstd openssl libcurl libprotobuf-c libsystemd \
	sqlite3 zlib libmicrohttpd
INCLUDES := -I. -Ibackend -isystem build/gen -D_GNU_SOURCE -DFUSE_USE_VERSION=312 \
	$(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(LIBRARIES)))
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Werror
C_FLAGS := -std=gnu17 $(INCLUDES) $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
CXX_FLAGS := -std=gnu++17 $(INCLUDES) $(WARNINGS) -Wno-missing-field-initializers
LDLIBS := $(shell pkg-config --silence-errors --libs $(LIBRARIES)) -lrocksdb -lcsv -lstemmer -lm -pthread
COMPILE = $(CC) $(C_FLAGS) $(CPPFLAGS) $(CFLAGS) $(CFLAGS_$(VARIANT))
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) --no-print-directory

WIRE := build/gen/wire.pb-c
SOURCES := $(sort $(shell find backend $(wildcard balancer) fs tools -name '*.c'))
LIBRARY_SOURCES := $(filter-out tools/main.c,$(SOURCES)) $(WIRE).c
# What a checker's tests never run is taken from the plain build, to save compiling it again.
UNCHECKED_tsan := tools/% balancer/% backend/backup/%
UNCHECKED_fuzz := fs/% balancer/% $(filter-out tools/import/%,$(filter tools/%,$(SOURCES)))
LIBRARY_OBJECTS := $(foreach source,$(LIBRARY_SOURCES), \
	$(if $(filter $(UNCHECKED_$(VARIANT)),$(source)),build,$(OUT))/obj/$(source:.c=.o))

.PHONY: all deps demo demo-cluster test-cluster lint lint-format lint-shell lint-python format clean help compile_commands.json
.DELETE_ON_ERROR:

all: ## Build build/regionfs
	@$(MAKE) $(PARALLEL) -s $(OUT)/regionfs

$(OUT)/regionfs: $(OUT)/obj/tools/main.o $(LIBRARY_OBJECTS)
	$(COMPILE) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(OUT)/libregionfs.a: $(LIBRARY_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(WIRE).c $(WIRE).h &: backend/cluster/wire.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(filter $(OUT)/obj/backend/cluster/%,$(LIBRARY_OBJECTS)): $(WIRE).h

$(OUT)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

deps: ## Install the missing Debian packages, for the build and the tests
	@scripts/install-packages $(PACKAGES) $(TEST_PACKAGES)

demo: ## Build, mount a temporary store and show it at work
	@scripts/install-packages $(PACKAGES)
	@$(MAKE) --no-print-directory all
	@scripts/demo $(OUT)/regionfs

demo-cluster: ## Build, run a temporary cluster on loopback, balance it and kill a node
	@scripts/install-packages $(PACKAGES) etcd-server iproute2
	@$(MAKE) --no-print-directory all
	@scripts/demo-cluster $(OUT)/regionfs

include tests/tests.mk
include $(wildcard bench/*.mk packaging/*.mk tools/*/*.mk)

# The suites that take their store from MountTest. The others start their own, whatever CLUSTER says.
STORE_SUITES = $(shell grep -lE 'harness/(mount|disk)_test\.h' tests/mount/*.cc | \
	xargs sed -n 's/^TEST_F.\(\w*\),.*/\1.*/p' | sort -u | paste -sd:)

test-cluster: deps ## Run the mount tests on a cluster, then the model and concurrency tests over two mounts
	@$(MAKE) $(PARALLEL) -s programs-plain
	CLUSTER=1 tests/run only '$(or $(FILTER),$(STORE_SUITES))'
	CLUSTER=2 tests/run only '$(or $(FILTER),Model.*:Concurrency.*)'

CODE = $(sort $(shell find backend fs tools tests $(wildcard balancer bench) packaging -name '*.[ch]' -o -name '*.cc'))
SCRIPTS = $(shell grep -rlE '^\#!.*(bash|bats|/sh)' .ci scripts tests packaging $(wildcard bench)) \
	$(shell find scripts tests packaging -name '*.bash')
PYTHON = $(sort $(shell grep -rlE '^\#!.*python' bench tests; find bench tests -name '*.py'))

lint: ## Run clang-format, clang-tidy, shellcheck, flake8, mypy and ESLint
	@$(MAKE) $(PARALLEL) -s -k lint-format lint-shell lint-python lint-console \
		build/tidy/tests/mount.ok build/tidy/tests/unit.ok $(patsubst %,build/tidy/%.ok,$(filter %.c,$(CODE)))

lint-format:
	clang-format --dry-run --Werror $(CODE)

lint-shell:
	shellcheck -x $(SCRIPTS)

lint-python:
	flake8 --max-line-length 120 --extend-ignore E203 $(PYTHON)
	mypy --cache-dir build/mypy --no-error-summary --disallow-untyped-defs --ignore-missing-imports \
		--no-site-packages --scripts-are-modules $(filter bench/%,$(PYTHON))

# A bound on the paths followed through one function, without which some files take six times as long.
ANALYZER := -Xclang -analyzer-config -Xclang max-nodes=20000
TIDY = clang-tidy --quiet $1 >$@.log 2>&1 || { cat $@.log; false; }

build/tidy/tests/mount.ok build/tidy/tests/unit.ok: build/tidy/%.ok: .clang-tidy tests/.clang-tidy $(CODE) $(WIRE).h
	@mkdir -p $(@D)
	scripts/join-tests $*/*.cc >$(@:.ok=.cc)
	cp tests/.clang-tidy $(@D)
	$(call TIDY,$(@:.ok=.cc) -- $(CXX_FLAGS))
	@touch $@

build/tidy/%.ok: % .clang-tidy $(filter %.h,$(CODE)) $(WIRE).h
	@mkdir -p $(@D)
	$(call TIDY,$< -- $(C_FLAGS) $(ANALYZER))
	@touch $@

format: ## Reformat the C and C++ files
	clang-format -i $(CODE)

compile_commands.json: ## Write the compiler flags for editors
	@jq -n --arg c 'cc $(C_FLAGS)' --arg cc 'c++ $(CXX_FLAGS)' --arg directory '$(CURDIR)' \
		'[$$ARGS.positional[] | {$$directory, file: ., command: "\(if endswith(".cc") then $$cc else $$c end) -c \(.)"}]' \
		--args $(filter-out %.h,$(CODE)) >$@

clean: ## Remove what was built
	$(RM) -r build compile_commands.json

help: ## List the targets
	@grep -hE '^[a-z_.-]+:.*## ' $(filter-out %.d,$(MAKEFILE_LIST)) | sed -E 's/:.*## /\t/' | expand -t 24

-include $(shell find $(OUT)/obj build/test-obj -name '*.d' 2>/dev/null)
