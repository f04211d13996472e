# A thin front for CMake. Each target first installs the Debian packages that it lacks.
#
#   make                  the libraries and the examples, in build/release
#   make demo             shows the examples, and a million goroutines
#   make test             all tests; ONLY=regex picks some
#   make install          into PREFIX, /usr/local by default
#   make package          a Debian package, in build/release
#   make docs             the reference and the man pages, in build/release/reference
#   make bench            goro beside Go, then bench-net; with ARGS, only bench/run.py
#   make bench-net        the same for network servers; ARGS go to bench/net/run.py
#   make bench-sharing    writes to cache lines that Ps share, per operation
#   make soak             the long reliability runs; ARGS go to tests/reliability/soak
#   make repeat           the tests again and again, to find rare failures
#   make coverage         the lines of the library that the tests run
#   make lint             the formatter's and the linters' checks; `make format` mends the layout
#   make toolchains       the tests under other compilers, flags, C libraries and CPUs; ONLY="name..." picks some
#   make clean

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
# Many tests sleep for most of their time.
TEST_JOBS ?= $(shell expr 2 \* $(JOBS))
CMAKE_OPTIONS ?=
RELEASE := build/release
DEMOS := sums recover producers handshake turns workers sieve hedge million
MAKEFLAGS += --no-print-directory

.PHONY: all demo configure test install package docs bench bench-net bench-sharing soak repeat coverage \
    lint format toolchains clean

all:
	@scripts/install-packages build
	cmake -S . -B $(RELEASE) -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX="$(PREFIX)" $(CMAKE_OPTIONS)
	cmake --build $(RELEASE) --parallel $(JOBS)

demo: all
	@set -e; for name in $(DEMOS); do \
	    printf '\n== examples/%s.c\n' $$name; \
	    sed -n '1,/^[^/]\|^..$$/s|^// |   |p' examples/$$name.c; \
	    $(RELEASE)/examples/$$name; \
	done

configure:
	@scripts/install-packages build test
	cmake -S . -B build $(CMAKE_OPTIONS)

test: configure
	cmake --build build --parallel $(JOBS)
	ctest --test-dir build --parallel $(TEST_JOBS) --output-on-failure --no-tests=error --tests-regex '$(or $(ONLY),.)'

install: all
	cmake --install $(RELEASE)
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then PATH="$$PATH:/sbin" ldconfig; fi

package: all docs
	@scripts/install-packages package
	cd $(RELEASE) && cpack

docs:
	@scripts/install-packages docs
	mkdir -p $(RELEASE)
	OUTPUT=$(RELEASE)/reference doxygen docs/Doxyfile
	find $(RELEASE)/reference/man -type f ! -iname "go*" ! -name "*.h.*" -delete # those for struct fields

bench: configure
	bench/run.py -B build $(ARGS)
	$(if $(ARGS),,bench/net/run.py --build build)

bench-net: configure
	bench/net/run.py --build build $(ARGS)

bench-sharing: configure
	cmake --build build --parallel $(JOBS) --target bench_sharing
	build/bench/sharing/sharing

soak: configure
	tests/reliability/soak $(ARGS)

repeat: configure
	cmake --build build --parallel $(JOBS)
	tests/reliability/repeat $(ARGS)

coverage:
	@scripts/install-packages build test coverage
	tests/reliability/coverage

lint: configure
	@scripts/install-packages lint
	cmake --build build --parallel $(JOBS) --target goro_objects
	scripts/lint

format:
	@scripts/install-packages lint
	git ls-files '*.c' '*.h' '*.cpp' | xargs clang-format-22 -i

toolchains:
	@scripts/install-packages build test toolchains
	scripts/test-toolchains $(ONLY)

clean:
	rm -rf build
