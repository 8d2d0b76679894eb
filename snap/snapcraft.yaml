name: portcullis
summary: Juju hook tools with a host firewall and safe Horizon policy overrides
description: |
  Portcullis opens and exposes a charm unit's ports and enforces them beside
  nftables, ufw or firewalld. It renders the unit's files, and checks and
  stages OpenStack policy overrides. It runs no daemon.
license: Apache-2.0
base: bare
build-base: core24
# It runs charms' hooks, writes under /etc and reloads services, which no
# interface of a strict snap allows.
confinement: classic
grade: stable
# The first call after a boot unpacks the program, and lzo is far quicker than xz.
compression: lzo
adopt-info: portcullis

platforms:
  amd64:
  arm64:

# snapd passes a command's own path as argv[0], so each tool has its own link.
# "go test ./tools/manual -update" writes this list.
apps:
  portcullis: {command: bin/portcullis}
  juju-portcullis: {command: bin/juju-portcullis}
  open-port: {command: bin/open-port}
  close-port: {command: bin/close-port}
  opened-ports: {command: bin/opened-ports}
  render-set: {command: bin/render-set}
  config-get: {command: bin/config-get}
  resource-get: {command: bin/resource-get}
  status-get: {command: bin/status-get}
  status-set: {command: bin/status-set}
  application-version-set: {command: bin/application-version-set}
  action-get: {command: bin/action-get}
  action-set: {command: bin/action-set}
  action-fail: {command: bin/action-fail}
  action-log: {command: bin/action-log}
  secret-add: {command: bin/secret-add}
  secret-get: {command: bin/secret-get}
  secret-set: {command: bin/secret-set}
  secret-grant: {command: bin/secret-grant}
  secret-revoke: {command: bin/secret-revoke}
  secret-remove: {command: bin/secret-remove}
  secret-ids: {command: bin/secret-ids}
  secret-info-get: {command: bin/secret-info-get}
  storage-list: {command: bin/storage-list}
  storage-get: {command: bin/storage-get}
  storage-add: {command: bin/storage-add}
  credential-get: {command: bin/credential-get}
  is-leader: {command: bin/is-leader}
  leader-get: {command: bin/leader-get}
  leader-set: {command: bin/leader-set}
  state-get: {command: bin/state-get}
  state-set: {command: bin/state-set}
  state-delete: {command: bin/state-delete}
  unit-get: {command: bin/unit-get}
  network-get: {command: bin/network-get}
  relation-ids: {command: bin/relation-ids}
  relation-list: {command: bin/relation-list}
  relation-get: {command: bin/relation-get}
  relation-set: {command: bin/relation-set}
  relation-model-get: {command: bin/relation-model-get}
  goal-state: {command: bin/goal-state}

parts:
  portcullis:
    plugin: nil
    source: .
    build-snaps: [go/1.26/stable]
    build-packages: [git, make]
    override-build: |
      craftctl set version="$(scripts/version)"
      make install PREFIX="$CRAFT_PART_INSTALL"
      install -Dm644 LICENSE "$CRAFT_PART_INSTALL/share/doc/portcullis/copyright"
