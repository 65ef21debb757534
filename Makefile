LINT := go tool -modfile=tools/go.mod golangci-lint

.PHONY: build test lint docs fuzz

build:
	CGO_ENABLED=0 go build -trimpath -o postern ./cmd/postern

# With POSTERN_TEST_STRICT set, a test that lacks a program fails instead of skipping.
test:
	tools/install-test-programs
	POSTERN_TEST_STRICT=1 CGO_ENABLED=1 go test -race -timeout 12m ./...

lint:
	@files=$$(gofmt -l .); test -z "$$files" || { echo "gofmt would change: $$files"; exit 1; }
	go vet ./...
	go mod tidy -diff
	$(LINT) run

docs:
	go test ./internal/cli -run TestProviderPageIsCurrent -update

FUZZTIME ?= 1m
fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done
