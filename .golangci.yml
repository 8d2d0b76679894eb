version: "2"

run:
  build-tags: [integration, urfave_cli_no_docs]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocognit
    - gocritic
    - godox
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports run one way: tools, hooks, overrides, render, unitstate.
    depguard:
      rules:
        unitstate:
          files: ["${base-path}/unitstate/**"]
          deny:
            - {pkg: portcullis/render, desc: unitstate is the bottom layer}
            - {pkg: portcullis/overrides, desc: unitstate is the bottom layer}
            - {pkg: portcullis/hooks, desc: unitstate is the bottom layer}
            - {pkg: portcullis/tools, desc: unitstate is the bottom layer}
        render:
          files: ["${base-path}/render/**"]
          deny:
            - {pkg: portcullis/overrides, desc: render may import only unitstate}
            - {pkg: portcullis/hooks, desc: render may import only unitstate}
            - {pkg: portcullis/tools, desc: render may import only unitstate}
        overrides:
          files: ["${base-path}/overrides/**"]
          deny:
            - {pkg: portcullis/hooks, desc: overrides may import only render and unitstate}
            - {pkg: portcullis/tools, desc: overrides may import only render and unitstate}
        hooks:
          files: ["${base-path}/hooks/**"]
          deny:
            - {pkg: portcullis/tools, desc: only the command lines import tools}
        shipped:
          files: ["!$test", "!${base-path}/integration/**"]
          deny:
            - {pkg: portcullis/integration, desc: test machinery is not shipped}
            - {pkg: testing, desc: test machinery is not shipped}
    errcheck:
      # A report that cannot be printed has nowhere to say so.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^yaml\.(Unmarshal|NewDecoder|Decoder)$', msg: "read YAML with unitstate/yamlnode, which bounds aliases"}
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Files are written through unitstate/disk, which checks its Close.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Unlock)\('
      - linters: [forbidigo]
        path: ^unitstate/yamlnode/|_test\.go$
      - linters: [gocognit]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [portcullis]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
