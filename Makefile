# A thin front for CMake and the test tools. Each target installs what it lacks.
JOBS := $(shell nproc)
C_FILES = $(shell find src tests bench -name node_modules -prune -o -name '*.[ch]' -print)
FILES = $(filter %.c,$(C_FILES))
PREFIX ?= /usr/local
NODE_TEST = node --test --test-reporter=spec
# Each LLVM formats and warns in its own way. This one is in every supported system.
LLVM = -19
# Holds a Node only if the system's is too old.
export PATH := $(CURDIR)/build/node/node_modules/.bin:$(PATH)

.PHONY: all install deb debug test lint lint-c format unit \
	fuzz fuzz-short fuzzers e2e soak geth test-clients test-bluesky bench demo test-tools clean

all: build/build.ninja
	@cmake --build build

# CMake reads DESTDIR from the environment.
install: all
	cmake --install build --prefix '$(PREFIX)' --strip

deb: all
	@scripts/install-packages deb
	cd build && cpack

build/build.ninja:
	@scripts/install-packages build
	cmake -S . -B build -G Ninja

build/checked/build.ninja:
	@scripts/install-packages build test
	cmake -S . -B build/checked -G Ninja -DKEEPWATCH_CHECKED=ON

# build/checked/keepwatch: the same program under ASan and UBSan.
debug: build/checked/build.ninja
	@cmake --build build/checked --target keepwatch

.PHONY: node
node:
	@scripts/install-node build/node

node_modules/.package-lock.json: package-lock.json | node
	npm ci --ignore-scripts

# Only the benchmarks' peers need this addon, which can take a minute to compile.
SQLITE_ADDON = node_modules/better-sqlite3/build/Release/better_sqlite3.node
$(SQLITE_ADDON): | node_modules/.package-lock.json
	@scripts/install-packages bench
	npm rebuild better-sqlite3

test-tools: node_modules/.package-lock.json
	@scripts/install-packages build test

test: lint unit fuzz-short e2e

lint: test-tools lint-c
	node scripts/check-layers.mjs
	clang-format$(LLVM) --dry-run --Werror $(C_FILES)
	tests/hosts/musl
	npm run --silent lint

lint-c: build/checked/build.ninja
	@cmake --build build/checked --target build.ninja >/dev/null
	@echo clang-tidy
	@printf '%s\n' $(FILES) | xargs -P $(JOBS) -n 4 clang-tidy$(LLVM) --quiet -p build/checked \
		--extra-arg=-fno-caret-diagnostics

format: test-tools
	clang-format$(LLVM) -i $(C_FILES)
	npm run --silent format

# `make unit T=abi` builds and runs abi_test alone.
unit: build/checked/build.ninja
	@cmake --build build/checked $(if $(T),--target $(T)_test)
	ctest --test-dir build/checked -j $(JOBS) --output-on-failure $(if $(T),-R '^$(T)_test$$')

build/fuzz/build.ninja:
	@scripts/install-packages build test
	cmake -S tests/fuzz -B build/fuzz -G Ninja -DCMAKE_C_COMPILER=clang$(LLVM)

fuzzers: build/fuzz/build.ninja
	@cmake --build build/fuzz

# Each fuzzer runs for FUZZ_SECONDS, and goes on from what earlier runs found.
FUZZ_SECONDS = 60
fuzz: fuzzers
	@tests/fuzz/run build/fuzz/corpus -max_total_time=$(FUZZ_SECONDS)

fuzz-short: fuzzers
	@rm -rf build/fuzz/short
	@tests/fuzz/run build/fuzz/short -seed=1 -runs=4000

# `make e2e T=relay` runs tests/e2e/relay*.test.mjs alone.
e2e: all test-tools build/checked/build.ninja
	@cmake --build build/checked
	$(NODE_TEST) --test-concurrency=3 tests/e2e/$(T)*.test.mjs

soak: all test-tools
	$(NODE_TEST) --test-concurrency=1 tests/soak/$(T)*.test.mjs
	$(if $(T),,$(MAKE) races)

build/races/build.ninja:
	@scripts/install-packages build
	CFLAGS='-O1 -fno-lto -U_FORTIFY_SOURCE -fsanitize=thread' cmake -S . -B build/races -G Ninja

# The end-to-end tests under ThreadSanitizer. Any report fails it, even of a test that passed.
.PHONY: races
races: build/races/build.ninja
	@cmake --build build/races
	@rm -rf build/races/reports && mkdir build/races/reports
	@KEEPWATCH=tests/soak/races/keepwatch $(MAKE) --no-print-directory e2e; status=$$?; \
		! grep -rh '' build/races/reports && exit $$status

# Go keeps what it has compiled in its own cache, so only the first build takes minutes.
GO = CGO_ENABLED=0 go -C tests/clients/geth
geth: build/geth
build/geth: $(wildcard tests/clients/geth/*)
	@scripts/install-packages go
	$(GO) build -o '$(CURDIR)/$@'

tests/clients/node_modules/.package-lock.json: tests/clients/package-lock.json | node_modules/.package-lock.json
	cd tests/clients && npm ci --ignore-scripts

# `make test-clients T=keeper CLIENTS=geth` runs one file against one client.
test-clients: all test-tools geth tests/clients/node_modules/.package-lock.json build/checked/build.ninja
	@! gofmt -d tests/clients/geth 2>&1 | grep .
	$(GO) vet
	@cmake --build build/checked --target rpc_ask views_ask
	$(NODE_TEST) --test-concurrency=3 tests/clients/$(T)*.test.mjs

# Its addon must be built for the Node on PATH, which may not be the system's.
tests/bluesky/node_modules/.package-lock.json: tests/bluesky/package-lock.json
	cd tests/bluesky && npm_config_nodedir="$$(node -p 'path.join(process.execPath, "../..")')" npm ci

# The relay against Bluesky's own server, which needs Node 22.
test-bluesky: all test-tools tests/bluesky/node_modules/.package-lock.json
	$(NODE_TEST) tests/bluesky/bluesky.test.mjs

build/moto/installed: tests/kms/requirements.txt
	@scripts/install-packages python
	python3 -m venv build/moto
	build/moto/bin/pip install --quiet --requirement $<
	@touch $@

# The keeper against moto's imitation of AWS KMS.
.PHONY: test-kms
test-kms: all test-tools build/moto/installed
	$(NODE_TEST) tests/kms/kms.test.mjs

# `make test-hosts T=debian13` picks one. It needs root, for debootstrap and chroot.
.PHONY: test-hosts
test-hosts: all test-tools
	@scripts/install-packages hosts
	tests/hosts/run $(T)

# The benchmarks' peer in Rust. Debian's Rust is too old for alloy, so it must be on PATH already.
export CARGO_TARGET_DIR ?= $(CURDIR)/build/cargo
ALLOY = --manifest-path bench/peers/alloy/Cargo.toml
.PHONY: alloy lint-rust
alloy:
	cargo build $(ALLOY) --locked --release

lint-rust:
	cargo fmt $(ALLOY) --check
	cargo clippy $(ALLOY) --locked --quiet -- -D warnings

# `make bench T="--quick reaction"` runs one part, with small inputs.
bench: all test-tools $(SQLITE_ADDON) geth alloy
	node bench/run.mjs $(T)

demo: all node_modules/.package-lock.json
	node demo/demo.mjs

clean:
	rm -rf build
