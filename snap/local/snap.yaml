# The meta/snap.yaml of "make snap", which adds the version and the architecture.
# A test keeps it in agreement with ../snapcraft.yaml.
name: portcullis
summary: Juju hook tools with a host firewall and safe Horizon policy overrides
description: |
  Portcullis opens and exposes a charm unit's ports and enforces them beside
  nftables, ufw or firewalld. It renders the unit's files, and checks and
  stages OpenStack policy overrides. It runs no daemon.
license: Apache-2.0
base: bare
confinement: classic
grade: stable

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
