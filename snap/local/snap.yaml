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
  open-port: {command: bin/open-port}
  close-port: {command: bin/close-port}
  opened-ports: {command: bin/opened-ports}
