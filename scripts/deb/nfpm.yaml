# scripts/package sets the variables.
name: portcullis
version: ${VERSION}
version_schema: none
arch: ${ARCH}
section: admin
priority: optional
maintainer: Portcullis maintainers
license: Apache-2.0
description: |
  Juju hook tools with a host firewall and safe Horizon policy overrides
  Portcullis opens and exposes a charm unit's ports and enforces them beside
  nftables, ufw or firewalld. It renders the unit's files, and checks and
  stages OpenStack policy overrides. It runs no daemon.
# nft restores the rules at boot. Installing it starts no firewall.
recommends: [nftables]
suggests: [openssh-client]
contents:
  - src: ${STAGE}/usr
    dst: /usr
    type: tree
    expand: true
scripts:
  postremove: scripts/deb/postrm
