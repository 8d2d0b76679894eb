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
apps:
  portcullis: {command: bin/portcullis}
  open-port: {command: bin/open-port}
  close-port: {command: bin/close-port}
  opened-ports: {command: bin/opened-ports}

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
