name: console
summary: Calls the relation tools with the arguments that charmhelpers uses
requires:
  identity: {interface: keystone}
