# The C side's part of the Makefile at the root.

C_FILES = $(wildcard probes/*/*.c probes/*/*.h)
CORES = $(shell nproc)
# $(call cmake_build,SOURCE,FOLDER,OPTIONS)
cmake_build = cmake -S $(1) -B build/$(2) -G Ninja --log-level=WARNING $(3) >/dev/null && \
    cmake --build build/$(2) -- --quiet

.PHONY: lint-c test-c test-peers test-aarch64 historical configure-checks

configure-checks: tools
	@echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' | \
	    clang -x c -fsanitize=fuzzer,address -o /dev/null - 2>/dev/null || \
	    { echo "The C checks need clang and its sanitizers." \
	        "Install them: sudo apt-get install clang libclang-rt-dev" >&2; exit 1; }
	@root="$$(bash probes/choose-openssl.sh)" && OPENSSL_ROOT_DIR="$$root" \
	    cmake -S . -B build/checks -G Ninja -DPQMETER_CHECKS=ON -DCMAKE_BUILD_TYPE=Debug \
	    -DCMAKE_C_COMPILER=clang -DPQMETER_LIBOQS_COMPILER="$$(command -v $(CC))" >/dev/null

lint-c: configure-checks historical
	@clang-format --dry-run --Werror $(C_FILES)
	@clang-tidy --quiet -p build/historical probes/historical/*.c
	@printf '%s\n' $(filter-out probes/historical/%,$(filter %.c,$(C_FILES))) | \
	    xargs -P $(CORES) -n 8 clang-tidy --quiet -p build/checks 2>build/clang-tidy.log || \
	    { grep -v 'warnings\? generated' build/clang-tidy.log; exit 1; }

test-c: configure-checks
	@cmake --build build/checks -- --quiet
	ctest --test-dir build/checks --parallel $(CORES) --output-on-failure

# NTRU-HRSS, SIKE and the old s2n, for --historical build/historical.
historical: $(VENV)/.created
	@$(call cmake_build,probes/historical,historical)
	@echo "Built the historical module. Load it with: --historical build/historical" >&2

# What tests/probes and bench/probe_speed.py run: our programs on an old and a new OpenSSL, and
# programs that we did not write.
test-peers: historical
	@bash probes/install-peers.sh build
	@unset OPENSSL_ROOT_DIR; \
	    $(call cmake_build,.,openssl-3.0,-DOPENSSL_ROOT_DIR="$$(cat build/openssl-3.0.root)")
	@unset OPENSSL_ROOT_DIR; \
	    $(call cmake_build,.,openssl-3.5,-DOPENSSL_ROOT_DIR="$$(readlink build/peers)")
	@cmake --build build/openssl-3.5 --target pqmeter-probe-unrecorded -- --quiet

# Not part of `make test`: it needs a cross compiler and qemu, and builds liboqs once more.
test-aarch64: tools test-peers
	@bash probes/check-aarch64.sh
