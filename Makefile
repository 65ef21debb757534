LINT := go tool -modfile=$(CURDIR)/tools/go.mod golangci-lint

.PHONY: build dist check-dist test test-versions test-helm lint docs fuzz torture bench

build:
	CGO_ENABLED=0 go build -trimpath -o postern ./cmd/postern

dist:
	tools/dist

check-dist: dist
	tools/check-dist

# SQLite's own code is translated from C, and watching each of its memory accesses would take most of the tests' time.
# Its driver is still watched.
RACE := -race -gcflags='github.com/ncruces/go-sqlite3-wasm/...=-race=false -d=checkptr=0'

# With POSTERN_TEST_STRICT set, a test that lacks a program fails instead of skipping.
# The tests of the whole product spend much of their time waiting, so four run at once, even on two cores.
test:
	tools/install-test-programs
	POSTERN_TEST_STRICT=1 CGO_ENABLED=1 go test $(RACE) -timeout 12m ./...
	POSTERN_TEST_STRICT=1 CGO_ENABLED=1 go -C test test $(RACE) -count 1 -parallel 4 -timeout 18m ./...

# These two take their programs from the PATH, or install them with micromamba. See tools/find-program.
test-versions:
	tools/install-test-programs
	tools/test-versions

test-helm:
	tools/install-test-programs
	tools/test-helm

lint:
	@files=$$(gofmt -l .); test -z "$$files" || { echo "gofmt would change: $$files"; exit 1; }
	go vet ./...
	go -C test vet ./...
	go mod tidy -diff
	go -C test mod tidy -diff
	$(LINT) run
	cd test && $(LINT) run
	tools/check-api

docs:
	POSTERN_GENERATE=1 go test -count 1 -run IsCurrent ./internal/cli ./internal/admin
	POSTERN_GENERATE=1 go -C test test -count 1 -run IsCurrent ./schema

# FAULTS and EVENTS are for each of the two stores.
SEED ?= 1
FAULTS ?= 250
EVENTS ?= 500000
torture:
	tools/install-test-programs
	POSTERN_TEST_STRICT=1 go -C test test -count 1 -v -timeout 3h ./torture \
		-seed $(SEED) -faults $(FAULTS) -events $(EVENTS) -clocks

# BENCH=. runs them all. BENCHFLAGS takes -turns, -peer, -previous, -identities and -backlog.
BENCH ?= Speed|AtRest
bench:
	tools/install-test-programs
	POSTERN_TEST_STRICT=1 go -C test test -run '^$$' -bench '$(BENCH)' -benchtime 1x -v -timeout 2h ./bench \
		$(BENCHFLAGS)

FUZZTIME ?= 1m
fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done
