# One set of compiler settings for everything, so that the build, the linters
# and the tests share one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

TAGS    := urfave_cli_no_docs
COMMIT  := $(shell git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null)
VERSION := $(shell scripts/version)
OUT     := bin/portcullis
DIST    := dist
ARCH    := $(shell go env GOHOSTARCH 2>/dev/null)
ARCHES  := amd64 arm64
PREFIX  ?= /usr/local
STAMP   := -X portcullis/unitstate/build.version=$(VERSION) -X portcullis/unitstate/build.commit=$(COMMIT)
BUILD   := go build -tags $(TAGS) -buildvcs=false -ldflags '-s -w $(STAMP)'

.PHONY: build test soak bench lint demo install uninstall deb snap charm dist clean

# Each program is linked apart, so that OUT may have any name.
build:
	$(BUILD) -o '$(OUT)-tool' ./tools/portcullis-tool
	$(BUILD) -o '$(OUT)' ./tools/portcullis

test:
	@scripts/test $(TAGS)

# ROWS picks some, such as ROWS='hook|sync'.
bench:
	@go test -C integration/bench -tags integration -timeout 30m -run 'TestRows/^($(or $(ROWS),.*))$$' -measure

# Such as: make soak SEED=7 KILLS=5000 FUZZTIME=5m
soak:
	@scripts/soak $(TAGS) '$(or $(SEED),$(shell date +%s))' '$(or $(KILLS),1000)' '$(or $(FUZZTIME),20s)'

lint:
	@scripts/lint $(TAGS)

demo:
	@$(MAKE) -s build
	@go run ./integration/demo '$(OUT)' docs/examples

# sudo's PATH seldom has Go, so "make && sudo make install" takes what was built.
install: $(if $(ARCH),build)
	@scripts/install '$(OUT)' '$(DESTDIR)$(PREFIX)'

uninstall:
	@scripts/install --remove '$(DESTDIR)$(PREFIX)'

deb snap:
	@scripts/package $@ '$(ARCH)' '$(VERSION)' '$(DIST)'

charm: build
	@work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && \
	for arch in $(ARCHES); do GOARCH=$$arch $(BUILD) -o "$$work/$$arch" ./tools/portcullis || exit; done && \
	'$(abspath $(OUT))' charm pack '$(DIST)' $(foreach arch,$(ARCHES),"$(arch)=$$work/$(arch)")

dist: charm
	@$(MAKE) -s deb snap ARCH=amd64
	@$(MAKE) -s deb snap ARCH=arm64

clean:
	rm -rf bin dist .tools
