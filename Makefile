# One set of compiler settings for everything, so that the build, the linters
# and the tests share one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

TAGS    := urfave_cli_no_docs
COMMIT  ?= $(shell git rev-parse --short=12 HEAD 2>/dev/null)
VERSION ?= $(shell scripts/version)
OUT     ?= bin/portcullis

.PHONY: build test lint demo clean

build:
	go build -tags $(TAGS) -buildvcs=false -o '$(OUT)' \
		-ldflags '-s -w -X main.version=$(VERSION) -X main.commit=$(COMMIT)' ./tools/portcullis

test:
	@scripts/test $(TAGS)

lint:
	@scripts/lint $(TAGS)

demo:
	@$(MAKE) -s build
	@go run ./integration/demo '$(OUT)' docs/examples

clean:
	rm -rf bin dist .tools
