files:
  # The name sorts before Debian's 000-default.conf, so this site is the one
  # that answers on port 80, and that one need not be disabled.
  - path: /etc/apache2/sites-enabled/000-dashboard.conf
    template: site.conf
    services: [apache2]

  # Horizon runs this folder's files in order of name. Coming last, this one can
  # add to what the others set, and none of them can drop the policy overrides.
  - path: /etc/openstack-dashboard/local_settings.d/zz_dashboard_charm.py
    template: settings.py.j2
    services: [apache2]

  # Horizon reads policy files again when they change, so no service is named.
  - path: /etc/openstack-dashboard/policy.d/keystone_policy.d/00-cloud-admin.yaml
    template: cloud-admin.yaml.j2
    when: admin_domain_id

services:
  apache2:
    check: [apache2ctl, configtest]
    on-change: reload
    url: http://127.0.0.1:{{ port }}/auth/login/

overrides:
  option: use-policyd-override
  resource: policyd-override
  settings: /etc/openstack-dashboard/local_settings.d/zz_dashboard_charm.py
