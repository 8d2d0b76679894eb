name: portcullis
summary: Enforces "juju expose" on MAAS and manual machines
description: |
  Gives each machine the firewall that it would have on a cloud with security
  groups: the model's machines reach everything, and others reach only SSH and
  what is exposed to them. It starts in audit mode, which drops nothing.
  It is under the Apache License 2.0.
subordinate: true
requires:
  juju-info:
    interface: juju-info
    scope: container
peers:
  peers:
    interface: portcullis-model
