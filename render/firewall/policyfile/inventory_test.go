package policyfile_test

import (
	"os"
	"strings"
	"testing"
)

// The cases that Cargoship's firewall guide describes, with its values.
func TestCargoshipGuide(t *testing.T) {
	t.Parallel()
	const (
		host    = "hostname: distro-kc01, role: controller"
		metrics = `{name: allow-metrics, action: allow, source: 10.0.0.0/8, port: "9100", protocol: tcp}`
		api     = "{port: 6443, protocol: tcp}"
	)
	for text, verdicts := range map[string]map[string]string{
		"spec: {hosts: [{" + host + ", host: {ports: [" + api + ", {port: 30000-32767, protocol: tcp}]}}]}": {
			"in 192.0.2.1 6443/tcp": "allow ports", "in fd00::1 32767/tcp": "allow ports",
			"in 192.0.2.1 32768/tcp": "unmanaged", "in 192.0.2.1 6443/udp": "unmanaged",
			"in 10.42.3.4 1/udp": "allow trusted", "forward 10.43.0.1 1/udp": "allow trusted",
		},
		"spec: {hosts: [{" + host + ", host: {firewall: {rules: [" + metrics +
			`, {name: ingress-http, action: allow, direction: forward, ingress: public, egress: trusted, port: "80", protocol: tcp}]}}}]}`: {
			"in 10.1.1.1 9100/tcp": "allow allow-metrics", "in 192.0.2.1 9100/tcp": "unmanaged",
			"forward 192.0.2.1 80/tcp public trusted": "allow ingress-http", "in 192.0.2.1 80/tcp": "unmanaged",
			"forward 192.0.2.1 81/tcp public trusted": "unmanaged", "forward 192.0.2.1 80/tcp trusted public": "unmanaged",
		},
		"spec: {config: {profiles: {control: {host: {ports: [" + api + "], firewall: {rules: [" + metrics + "]}}}}}, hosts: [{" + host +
			`, profile: control, host: {firewall: {rules: [{name: allow-backup, action: allow, source: 10.0.9.4, port: "2049", protocol: tcp}]}}}]}`: {
			"in 192.0.2.1 6443/tcp": "allow ports", "in 10.1.1.1 9100/tcp": "allow allow-metrics",
			"in 10.0.9.4 2049/tcp": "allow allow-backup", "in 10.0.9.5 2049/tcp": "unmanaged",
		},
		"spec: {hosts: [{" + host +
			`, host: {policy: {k8s-forward: {target: ACCEPT, ingress: {name: public}, egress: {name: trusted}, ports: [{port: "80", protocol: tcp}]}}}}]}`: {
			"forward 192.0.2.1 80/tcp public trusted": "allow k8s-forward", "forward 192.0.2.1 80/tcp trusted public": "unmanaged",
		},
	} {
		read(t, "distro-kc01", files{"p.yaml": text}).wantVerdicts(t, verdicts)
	}
}

const cluster = `kind: Cluster
spec:
  config:
    cluster-cidr: [10.100.0.0/16, "fd42::/56"]
    service-cidr: []
    profiles:
      control: {inherit: base, host: {ports: [6443/tcp]}}
      base:
        host:
          ports: [1/tcp]
          policy: {old: {ingress: {name: a}, egress: {name: b}}}
          firewall:
            rules:
            - {name: Node Metrics, action: allow, port: 9100}
            - {action: deny, source: 10.0.0.2}
  hosts:
  - {hostname: plain, profile: control, privateAddress: 10.0.0.1, ssh: {address: 192.0.2.1}}
  - hostname: own.example.com
    profile: control
    ssh: {address: 10.0.0.2}
    host:
      ports: [2/tcp]
      policy: {new: {target: drop, ingress: {name: a}, egress: {name: b}}}
      firewall:
        rules:
        - {name: node-metrics, action: deny, port: 9100}
        - {action: DENY, source: 10.0.0.2/32}
  - {hostname: far, role: worker, profile: worker, ssh: {address: far.example.com}}
`

func TestProfilesAreMerged(t *testing.T) {
	t.Parallel()
	plain := read(t, "plain", files{"p.yaml": cluster})
	plain.want(t, "trusted: 10.0.0.2", "trusted: 10.100.0.0/16", "trusted: fd42::/56", "port: 6443/tcp",
		`rule "Node Metrics": allow in port 9100`, "rule: deny in from 10.0.0.2", "firewalld-policy old: ingress a egress b target CONTINUE")
	plain.wantVerdicts(t, map[string]string{"in 10.0.0.2 6443/tcp": "deny deny in from 10.0.0.2"})
	if want := `p.yaml:28: host "far" has no IP address here, so the other hosts do not trust it`; !strings.HasPrefix(plain.warnings, want) {
		t.Errorf("got warnings %q", plain.warnings)
	}

	own := read(t, "OWN", files{"p.yaml": cluster})
	own.want(t, "trusted: 10.0.0.1", "trusted: 10.100.0.0/16", "trusted: fd42::/56", "port: 2/tcp",
		"rule node-metrics: deny in port 9100", "rule: deny in from 10.0.0.2", "firewalld-policy new: ingress a egress b target DROP")
	if len(own.Rules) != 2 {
		t.Errorf("the repeated rule is there twice: %v", own.Rules)
	}
}

func TestTheHostnamePicksTheEntry(t *testing.T) {
	t.Parallel()
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	text := "spec: {hosts: [{hostname: not-this-one}, {hostname: '" + name + "', host: {ports: [80/tcp]}}]}"
	read(t, "", files{"p.yaml": text}).wantVerdicts(t, map[string]string{"in 192.0.2.1 80/tcp": "allow ports"})
}

// everyInventoryKey has each key of Cargoship's schema, and an "x-" key wherever the schema allows one.
const everyInventoryKey = `apiVersion: colonel-byte.dev/v1alpha1
kind: Cluster
metadata: {name: c, encryption: {age: {recipients: [age1]}}, x-a: 1}
x-login: &login {user: 'CORP\ops', port: 22, keyPath: key, options: {Ciphers: [a, b], SetEnv: {A: b}}, x-a: 1}
spec:
  x-a: 1
  config:
    x-a: 1
    loadbalancer: lb.test
    registries: [{name: r.test, auth: {user: u}}]
    values: {a: {b: c}}
    trustedSources: [192.0.2.0/24, 10.1.2.2-10.1.2.7, "fd00::10-fd00::11"]
    profiles:
      x-named: {x-a: 1, concurrency: 25%, engine: {labels: {a: b}, taints: [t]}, host: {x-a: 1, ports: [{port: 80, protocol: tcp, x-a: 1}]}}
  hosts:
    - role: controller
      localhost: true
      profile: x-named
      privateInterface: eth0
      environment: {A: b}
      files: [{name: f, data: d}]
      x-a: 1
      host:
        firewall: {x-a: 1, rules: [{name: media, action: allow, protocol: dccp, port: 5004, source: any, x-a: 1}]}
        policy: {p: {x-a: 1, target: CONTINUE, ingress: {name: a, x-a: 1}, egress: {name: b}, ports: [{port: "1", protocol: dccp}]}}
    - {role: worker, ssh: {<<: *login, address: 10.0.0.2, ignoreSshConfig: true, bastion: {<<: *login, address: jump.test}}}
    - {role: worker, ssh: {address: 10.0.0.2, port: 2200}}
    - {role: worker, localhost: false, openSSH: {<<: *login, address: 10.0.0.3, configPath: c, disableMultiplexing: true}}
    - {role: worker, winRM: {address: 10.0.0.4, password: p, useHttps: true}}
`

func TestEveryKeyOfCargoshipsSchemaLoads(t *testing.T) {
	t.Parallel()
	got := read(t, "", files{"p.yaml": everyInventoryKey})
	got.want(t, "trusted: 10.0.0.2", "trusted: 10.0.0.3", "trusted: 10.0.0.4", "trusted: 10.1.2.2/31", "trusted: 10.1.2.4/30",
		"trusted: 10.42.0.0/16", "trusted: 10.43.0.0/16", "trusted: 192.0.2.0/24", "trusted: fd00::10/127", "port: 80/tcp",
		"rule media: allow in protocol dccp port 5004", "firewalld-policy p: ingress a egress b target CONTINUE port 1/dccp")
	if want := "p.yaml:1: the inventory implies trust in 10.42.0.0/16 and 10.43.0.0/16, "; !strings.HasPrefix(got.warnings, want) {
		t.Errorf("got warnings %q", got.warnings)
	}
}

func TestEarlyInventoriesLoad(t *testing.T) {
	t.Parallel()
	got := read(t, "a", files{"p.yaml": `kind: ZarfCluster
spec:
  config: {type: k3s, cluster-cidr: [], service-cidr: [], profiles: [{name: big, engineConfig: {}, kubeletConfig: {}}]}
  hosts:
    - hostname: a
      role: controller+worker
      profile: undefined
      localhost: {enabled: true}
      labels: {a: b}
      taints: [t]
      binaryPath: /b
      dataDir: /d
      installPath: /i
      kubeletRootDir: /k
      ports: [{port: 6443, protocol: tcp}]
      policy: {p: {target: DROP, ingress: {name: a}, egress: {name: b}}}
`})
	got.want(t, "port: 6443/tcp", "firewalld-policy p: ingress a egress b target DROP")
	if got.warnings != "" {
		t.Errorf("got warnings %q", got.warnings)
	}
}

func TestInventoryRefusals(t *testing.T) {
	t.Parallel()
	host := func(fields string) string { return "spec:\n  hosts:\n  - {hostname: a, " + fields + "}" }
	profiles := func(text string) string { return host("") + "\n  config: {profiles: {" + text + "}}" }
	legacy := func(fields string) string { return host("host: {policy: {p: {ingress: {name: a}, " + fields + "}}}") }
	wantRefusals(t, "a", map[string]string{
		"kind: Cluster": `p.yaml:1: the inventory has no hosts`,
		"spec: {hosts: [{hostname: b}, {hostname: c}]}":                                    `p.yaml: the inventory has no host "a"; pass --host with one of: b, c`,
		host("") + "\n  - {hostname: A}":                                                   `p.yaml:4: host "A" is also on line 3`,
		host("") + "\n  - {role: worker}":                                                  `p.yaml:4: the host has no name`,
		host("privateAddress: a.test"):                                                     `p.yaml:3: privateAddress "a.test" is not an address`,
		host("host: {firewal: {}}"):                                                        `p.yaml:3: unknown key "firewal"; did you mean "firewall"?`,
		host("ssh: {address: a, port: 70000}"):                                             `p.yaml:3: port "70000" is not valid`,
		host("ssh: {user: b}"):                                                             `p.yaml:3: the connection has no "address"`,
		profiles("x: {inherit: y}, y: {inherit: x}"):                                       `p.yaml:4: profiles inherit in a circle: ["x" "y" "x"]`,
		profiles("base: {}, x: {inherit: bass}"):                                           `p.yaml:4: profile "bass" is not defined; did you mean "base"?`,
		host("profile: bass") + "\n  config: {profiles: {base: {host: {ports: [1/tcp]}}}}": `p.yaml:3: profile "bass" is not defined; did you mean "base"?`,
		host("") + "\n  config: {trustedSources: [office]}":                                `p.yaml:4: "office" is not an address or a CIDR`,
		legacy(""): `p.yaml:3: policy "p" lacks a zone`,
		legacy("egress: {name: b}, target: pass"): `p.yaml:3: target "PASS" is not known`,
		legacy("egress: {name: '<b>'}"):           `p.yaml:3: "<b>" is not the name of an interface or a zone`,
		legacy("egress: {name: b}, ports: [80]"):  `p.yaml:3: policy "p" has a port that firewalld cannot open`,

		legacy("egress: {name: b}") + "\n---\n" + legacy("egress: {name: c}"):                      `p.yaml:7: policy "p" is also defined at p.yaml:3`,
		host("host: {firewall: {rules: [{name: a.b, action: deny}, {name: A-B, action: allow}]}}"): `p.yaml:3: rule "A-B" has the name of the rule on line 3`,
	})
}
