# A Cargoship inventory. Each host trusts the others, and the pod and service networks.
kind: Cluster
metadata:
  name: example
spec:
  config:
    loadbalancer: cluster.example.com
    profiles:
      base:
        host:
          firewall:
            rules:
              - {name: metrics, action: allow, source: 10.8.0.0/16, protocol: tcp, port: 9100}
      control:
        inherit: base
        host:
          ports:
            - {port: 6443, protocol: tcp}
  hosts:
    - hostname: control1
      role: controller
      profile: control
      privateAddress: 10.0.0.11
      ssh: {address: 192.0.2.11, user: ops}
    - hostname: worker1
      role: worker
      profile: base
      privateAddress: 10.0.0.21
      ssh: {address: 192.0.2.21, user: ops}
      host:
        ports:
          - {port: 30000-32767, protocol: tcp}
        firewall:
          rules:
            # It has the name of the profile's rule, so it takes that rule's place.
            - {name: metrics, action: deny, protocol: tcp, port: 9100}
