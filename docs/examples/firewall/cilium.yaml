# The host may reach its resolver and the web, except for one partner's network.
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata:
  name: outbound
spec:
  endpointSelector: {}
  egress:
    - toCIDR: [10.0.0.53/32]
      toPorts:
        - ports: [{port: "53", protocol: ANY}]
    - toPorts:
        - ports: [{port: "443", protocol: TCP}]
  egressDeny:
    - toCIDRSet:
        - cidr: 198.51.100.0/24
          except: [198.51.100.10/32]
