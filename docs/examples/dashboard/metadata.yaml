name: dashboard
summary: OpenStack Horizon under apache2
description: |
  Serves Debian's openstack-dashboard package with apache2 and mod_wsgi, opens
  its port on the website endpoint, and takes policy overrides as a ZIP.
provides:
  website:
    interface: http
requires:
  identity:
    interface: keystone
    limit: 1
resources:
  policyd-override:
    type: file
    filename: policyd-override.zip
    description: Policy overrides, as compute/NAME.yaml, identity/NAME.yaml and so on.
