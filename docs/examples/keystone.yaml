# The other side of the dashboard's identity relation, for:
#   portcullis integrate dashboard:identity --remote keystone.yaml
# The whole output of "juju show-unit openstack-dashboard/0" serves as well.
related-endpoint: identity-service
related-units:
  keystone/0:
    data:
      ingress-address: 192.0.2.10
      service_protocol: https
      service_host: keystone.example.com
      service_port: "5000"
