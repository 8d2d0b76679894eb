name: identity
summary: Calls the relation tools with the arguments that ops uses
provides:
  identity-service: {interface: keystone}
peers:
  cluster: {interface: identity-peers}
