name: web
summary: Listens on three ports, and opens two
description: A principal for the test against real Juju.
provides:
  site: {interface: http}
  admin: {interface: http}
