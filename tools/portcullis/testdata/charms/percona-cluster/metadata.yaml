name: percona-cluster
summary: The endpoints of the charm in Juju's announcement of endpoint ports
provides:
  db: {interface: mysql}
  db-admin: {interface: mysql}
  master: {interface: mysql-async-replication}
  nrpe-external-master: {interface: nrpe-external-master}
  shared-db: {interface: mysql-shared}
requires:
  ha: {interface: hacluster}
  slave: {interface: mysql-async-replication}
peers:
  cluster: {interface: percona-cluster}
extra-bindings:
  access:
