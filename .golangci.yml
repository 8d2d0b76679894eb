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
    # Imports run one way: tools, hooks, overrides, render, unitstate. A test may
    # also use the parts as tools/host wires them.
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
          files: ["${base-path}/render/**", "!$test"]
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
          files: ["${base-path}/hooks/**", "!$test"]
          deny:
            - {pkg: portcullis/tools, desc: only the command lines import tools}
        # tools, from the bottom: cmdline, hooktool, host, those that use a host, operator, the programs.
        tools-1:
          list-mode: lax
          files: ["!$test", "${base-path}/tools/cmdline/**"]
          deny: [{pkg: portcullis/tools, desc: &order imports run one way inside each folder too}, {pkg: portcullis/hooks, desc: *order}, {pkg: portcullis/overrides, desc: *order}, {pkg: portcullis/render, desc: *order}]
        tools-2:
          list-mode: lax
          files: ["!$test", "${base-path}/tools/hooktool/**", "${base-path}/tools/lean/**"]
          allow: [portcullis/tools/cmdline]
          deny: [{pkg: portcullis/tools, desc: *order}]
        tools-3:
          list-mode: lax
          files: ["!$test", "${base-path}/tools/host/**"]
          allow: [portcullis/tools/cmdline, portcullis/tools/hooktool]
          deny: [{pkg: portcullis/tools, desc: *order}]
        tools-4:
          list-mode: lax
          files: ["!$test", "${base-path}/tools/*/**", "!${base-path}/tools/operator/**", "!${base-path}/tools/portcullis*/**", "!${base-path}/tools/plugin/**"]
          allow: [portcullis/tools/cmdline, portcullis/tools/hooktool, portcullis/tools/host]
          deny: [{pkg: portcullis/tools, desc: *order}]
        tools-5:
          list-mode: lax
          files: ["!$test", "${base-path}/tools/plugin/**"]
          allow: [portcullis/tools/cmdline, portcullis/tools/subordinate]
          deny: [{pkg: portcullis/tools, desc: *order}]
        # txn knows no firewall and no charm.
        txn:
          list-mode: lax
          files: ["!$test", "${base-path}/hooks/txn/**"]
          allow: [portcullis/hooks/process]
          deny: [{pkg: portcullis/hooks, desc: *order}, {pkg: portcullis/overrides, desc: *order}, {pkg: portcullis/render, desc: *order}]
        # hooks, from the bottom: what reads or runs, what commits, report, lifecycle, upkeep.
        hooks-1:
          list-mode: lax
          files: ["!$test", "${base-path}/hooks/*/**", "!${base-path}/hooks/adopt/**", "!${base-path}/hooks/files/**", "!${base-path}/hooks/follow/**", "!${base-path}/hooks/report/**", "!${base-path}/hooks/lifecycle/**", "!${base-path}/hooks/upkeep/**"]
          allow: [portcullis/hooks/action, portcullis/hooks/bundle, portcullis/hooks/charm, portcullis/hooks/juju, portcullis/hooks/network, portcullis/hooks/process, portcullis/hooks/remote, portcullis/hooks/storage, portcullis/hooks/toolapi]
          deny: [{pkg: portcullis/hooks, desc: *order}]
        hooks-2:
          list-mode: lax
          files: ["!$test", "${base-path}/hooks/*.go", "${base-path}/hooks/adopt/**", "${base-path}/hooks/files/**", "${base-path}/hooks/follow/**"]
          allow: [portcullis/hooks/action, portcullis/hooks/bundle, portcullis/hooks/charm, portcullis/hooks/juju, portcullis/hooks/network, portcullis/hooks/process, portcullis/hooks/remote, portcullis/hooks/storage, portcullis/hooks/toolapi, portcullis/hooks/toollinks, portcullis/hooks/txn, portcullis/hooks/unitdir]
          deny: [{pkg: portcullis/hooks, desc: *order}]
        hooks-3:
          list-mode: lax
          files: ["!$test", "${base-path}/hooks/report/**"]
          allow: [portcullis/hooks/action, portcullis/hooks/bundle, portcullis/hooks/charm, portcullis/hooks/juju, portcullis/hooks/network, portcullis/hooks/process, portcullis/hooks/remote, portcullis/hooks/storage, portcullis/hooks/toolapi, portcullis/hooks/toollinks, portcullis/hooks/txn, portcullis/hooks/unitdir, portcullis/hooks/files, portcullis/hooks/follow]
          deny: [{pkg: portcullis/hooks, desc: *order}]
        hooks-4:
          list-mode: lax
          files: ["!$test", "${base-path}/hooks/lifecycle/**"]
          allow: [portcullis/hooks/action, portcullis/hooks/bundle, portcullis/hooks/charm, portcullis/hooks/juju, portcullis/hooks/network, portcullis/hooks/process, portcullis/hooks/remote, portcullis/hooks/storage, portcullis/hooks/toolapi, portcullis/hooks/toollinks, portcullis/hooks/txn, portcullis/hooks/unitdir, portcullis/hooks$]
          deny: [{pkg: portcullis/hooks, desc: *order}]
        # overrides, from the bottom: archive, oslo and probe; enforcer; horizon, openstack and validate; review; then the rest.
        overrides-1:
          list-mode: lax
          files: ["!$test", "${base-path}/overrides/archive/**", "${base-path}/overrides/oslo/**", "${base-path}/overrides/probe/**"]
          deny: [{pkg: portcullis/overrides, desc: *order}]
        overrides-2:
          list-mode: lax
          files: ["!$test", "${base-path}/overrides/enforcer/**"]
          allow: [portcullis/overrides/oslo]
          deny: [{pkg: portcullis/overrides, desc: *order}]
        overrides-3:
          list-mode: lax
          files: ["!$test", "${base-path}/overrides/horizon/**", "${base-path}/overrides/openstack/**", "${base-path}/overrides/validate/**"]
          allow: [portcullis/overrides/archive, portcullis/overrides/enforcer, portcullis/overrides/oslo, portcullis/overrides/probe]
          deny: [{pkg: portcullis/overrides, desc: *order}]
        overrides-4:
          list-mode: lax
          files: ["!$test", "${base-path}/overrides/review/**"]
          allow: [portcullis/overrides/enforcer, portcullis/overrides/oslo, portcullis/overrides/validate]
          deny: [{pkg: portcullis/overrides, desc: *order}]
        # render: files and the firewall know nothing of each other.
        files:
          list-mode: lax
          files: ["!$test", "${base-path}/render/**", "!${base-path}/render/firewall/**"]
          allow: [portcullis/render/jinja, portcullis/render/manifest, portcullis/render/service]
          deny: [{pkg: portcullis/render, desc: *order}]
        # The firewall, from the bottom: readers and what backends share, the table, what builds on it, the Enforcer.
        firewall-1:
          list-mode: lax
          files: ["!$test", "${base-path}/render/firewall/*/**", "!${base-path}/render/firewall/nftables/**", "!${base-path}/render/firewall/firewalld/**", "!${base-path}/render/firewall/ufw/**", "!${base-path}/render/firewall/trace/**", "!${base-path}/render/firewall/lockout/**"]
          allow: [portcullis/render/firewall/backend, portcullis/render/firewall/inventory, portcullis/render/firewall/kernel, portcullis/render/firewall/policyfile/rulespec, portcullis/render/firewall/route]
          deny: [{pkg: portcullis/render, desc: *order}]
        firewall-2:
          list-mode: lax
          files: ["!$test", "${base-path}/render/firewall/nftables/**"]
          allow: [portcullis/render/firewall/backend, portcullis/render/firewall/boot, portcullis/render/firewall/kernel]
          deny: [{pkg: portcullis/render, desc: *order}]
        firewall-3:
          list-mode: lax
          files: ["!$test", "${base-path}/render/firewall/trace/**", "${base-path}/render/firewall/lockout/**"]
          allow: [portcullis/render/firewall/backend, portcullis/render/firewall/kernel, portcullis/render/firewall/nftables, portcullis/render/firewall/route, portcullis/render/firewall/sockets, portcullis/render/firewall/trace]
          deny: [{pkg: portcullis/render, desc: *order}]
        firewall-4:
          list-mode: lax
          files: ["!$test", "${base-path}/render/firewall/firewalld/**", "${base-path}/render/firewall/ufw/**"]
          allow: [portcullis/render/firewall/backend, portcullis/render/firewall/kernel, portcullis/render/firewall/lockout, portcullis/render/firewall/nftables, portcullis/render/firewall/sockets]
          deny: [{pkg: portcullis/render, desc: *order}]
        firewall-5:
          list-mode: lax
          files: ["!$test", "${base-path}/render/firewall/*.go"]
          allow: [portcullis/render/firewall/]
          deny: [{pkg: portcullis/render, desc: *order}]
        # unitstate, from the bottom: pure values, the model, edits of it. None touches a disk.
        values:
          list-mode: lax
          files: ["!$test", "${base-path}/unitstate/expose/**", "${base-path}/unitstate/jujumodel/**", "${base-path}/unitstate/policy/**", "${base-path}/unitstate/ports/**", "${base-path}/unitstate/yamlnode/**"]
          allow: [portcullis/unitstate/diag, portcullis/unitstate/expose, portcullis/unitstate/jujumodel, portcullis/unitstate/ports]
          deny: [{pkg: portcullis/unitstate, desc: *order}, {pkg: os, desc: *order}]
        model:
          list-mode: lax
          files: ["!$test", "${base-path}/unitstate/*.go"]
          allow: [portcullis/unitstate/diag, portcullis/unitstate/expose, portcullis/unitstate/jujumodel, portcullis/unitstate/policy, portcullis/unitstate/ports, portcullis/unitstate/yamlnode]
          deny: [{pkg: portcullis/unitstate, desc: *order}, {pkg: os, desc: *order}]
        edits:
          list-mode: lax
          files: ["!$test", "${base-path}/unitstate/relation/**", "${base-path}/unitstate/secret/**", "${base-path}/unitstate/undo/**"]
          allow: [portcullis/unitstate/diag, portcullis/unitstate/expose, portcullis/unitstate/jujumodel, portcullis/unitstate/policy, portcullis/unitstate/ports, portcullis/unitstate/yamlnode, portcullis/unitstate$]
          deny: [{pkg: portcullis/unitstate, desc: *order}, {pkg: os, desc: *order}]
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
        - {pattern: '^store\.Store\.(Update|Restore)$', msg: "only hooks/txn changes the state"}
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
        path: _test\.go$
      - linters: [forbidigo]
        path: ^unitstate/yamlnode/
        text: yamlnode
      - linters: [forbidigo]
        path: ^hooks/txn/
        text: hooks/txn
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
