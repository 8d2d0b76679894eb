package jujuapi

// Sample returns a small cloud, in which machine 0 has the given addresses:
//
//	0        web/0 (80 on site, 8443 on admin), with the subordinate monitor/0 (5666)
//	1        db/0, which is related to web, with monitor/1
//	1/lxd/0  logs/0
//
// Nothing is exposed. The space "office" is 192.0.2.0/24 and 2001:db8::/64.
func Sample(own ...string) *Model {
	return &Model{
		Machines: map[string][]string{"0": own, "1": {"10.5.0.1", "fd05::1"}, "1/lxd/0": {"10.5.1.1"}},
		Applications: map[string]*Application{
			"web":  {Endpoints: []string{"site", "admin", "db"}, Units: map[string]*Unit{"web/0": {Machine: "0", Ports: []string{"80/tcp", "8443/tcp"}}}},
			"db":   {Endpoints: []string{"db"}, Units: map[string]*Unit{"db/0": {Machine: "1", Ports: []string{"5432/tcp"}}}},
			"logs": {Units: map[string]*Unit{"logs/0": {Machine: "1/lxd/0"}}},
			"monitor": {Endpoints: []string{"host"}, Units: map[string]*Unit{
				"monitor/0": {Principal: "web/0", Ports: []string{"5666/tcp"}}, "monitor/1": {Principal: "db/0", Ports: []string{"5666/tcp"}},
			}},
		},
		Relations: []Relation{
			{Endpoints: []string{"web:db", "db:db"}, Interface: "pgsql"},
			{Endpoints: []string{"monitor:host", "web:juju-info"}, Interface: "juju-info", Container: true},
			{Endpoints: []string{"monitor:host", "db:juju-info"}, Interface: "juju-info", Container: true},
		},
		Spaces: map[string][]string{"office": {"192.0.2.0/24", "2001:db8::/64"}},
	}
}
