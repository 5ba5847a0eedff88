# Each target with a ## comment shows in `make help`.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/sweepd/sweepd/internal/version.stamped=$(VERSION)
# gRPC's tracing uses templates, for whose sake the linker would keep every method: a sixth of the agent's size.
GO_BUILD = go build -tags grpcnotrace -ldflags '$(LDFLAGS)'

# One set of flags everywhere, so that all targets share the build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# These suites load both cores or depend on timing, so they run one at a time. The others mostly wait.
E2E_ALONE := ./test/e2e/rotation ./test/e2e/readers
# These tests of the rotation suite run on containerd 2.4 too.
E2E_ESSENTIALS := Conforms|SteadyLoad|SettlesAtMaxFiles|OutlastsContainerd
# The longest start first, or they would end long after the rest.
E2E_LONGEST := ./test/e2e/resilience ./test/e2e/fleet ./test/e2e/logapi
E2E_OTHERS = $(filter-out $(E2E_ALONE) $(E2E_LONGEST),$(wildcard ./test/e2e/*)) ./test/conformance

# `make lint` vets everything. Doing so again would analyse every dependency once more.
GO_TEST := go test -vet=off

.DEFAULT_GOAL := help
.PHONY: modules help build test e2e lint lint-page demo demo-ui screenshot bench soak kill-storm clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the static programs into bin/
	$(GO_BUILD) -o bin/ ./cmd/...

test: ## Run the tests that need only Go, with the race detector
	$(if $(shell command -v $$(go env CC)),CGO_ENABLED=1 $(GO_TEST) -race,@echo 'The race detector needs a C compiler: testing without it.'; $(GO_TEST)) ./...

# The test cluster has no network, and builds programs inside it.
modules:
	go mod download
	go build -C test/readers/otel -o /dev/null .

e2e: modules ## Run the end-to-end tests on a real kubelet, containerd and API server (needs root)
	test/s3/install
	test/cluster/run true
	$(GO_TEST) -tags e2e -count 1 -timeout 30m -p 2 $(E2E_LONGEST) $(E2E_OTHERS)
	$(GO_TEST) -tags e2e -count 1 -timeout 30m -p 1 $(E2E_ALONE)
	CONTAINERD=2.4 $(GO_TEST) -tags e2e -count 1 -timeout 30m -run '$(E2E_ESSENTIALS)' ./test/e2e/rotation

lint: lint-page ## Run go vet, golangci-lint and shellcheck, and check the page
	go vet -tags e2e ./...
	golangci-lint run
	git grep -lE '^#!.*\b(ba)?sh$$' -- ':!*.md' ':!*.go' ':!*.yaml' | xargs shellcheck

lint-page: ## Check the page's JavaScript with tsc and Biome
	tsc --project logapi/web
	cd logapi/web && biome check --error-on-warnings

demo: ## Watch the limit hold, a paused reader miss nothing, and a deleted pod's logs come back; needs only Go
	go run ./bench/demo

demo-ui: ## Open the page of `kubectl sweepd ui` on sample workloads; needs only Go
	go run ./bench/demoui

screenshot: ## Take docs/ui.png of that demo (needs Chromium)
	go run ./bench/demoui -screenshot docs/ui.png

bench: modules ## Measure sweepd beside its peers on the test cluster (needs root); BENCH=NAME picks one
	test/s3/install
	go run ./bench/measure $(BENCH)

soak: modules ## Churn pods for 20 minutes with every feature on, and check that sweepd stays flat (needs root)
	test/s3/install
	go run ./bench/measure soak

kill-storm: modules ## Kill the agent 1,000 times under load, or KILLS times, and check every line (needs root)
	KILLS=$(or $(KILLS),1000) $(GO_TEST) -tags e2e -count 1 -timeout 0 -v -run KillsLoseNoLine ./test/e2e/resilience

clean: ## Remove what the other targets built
	rm -rf bin dist

-include deploy/deploy.mk
