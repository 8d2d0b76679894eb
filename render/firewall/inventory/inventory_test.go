package inventory_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/render/firewall/inventory"
)

// How an inventory becomes a policy is tested with the other formats, in package policyfile.

func read(t *testing.T, text string) (*inventory.Inventory, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "inventory.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cluster, _, err := inventory.Read(path)
	return cluster, err
}

const hosts = `spec:
  hosts:
  - hostname: web.east.test
    privateAddress: 10.0.0.1
    ssh: {address: 192.0.2.1, user: ops, port: 2222, keyPath: ~/.ssh/key, hostKey: ssh-ed25519 AAAA, bastion: {address: jump.test}}
  - hostname: web.west.test
    openSSH: {address: alias, configPath: config, options: {ForwardAgent: false, ConnectTimeout: 5}}
  - {hostname: db, localhost: {enabled: true}}
  - ssh: {address: 10.0.0.4, ignoreSshConfig: true, options: {Ciphers: [a, b]}}
`

func TestConnections(t *testing.T) {
	t.Parallel()
	cluster, err := read(t, hosts)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []*inventory.SSH{
		{Address: "192.0.2.1", User: "ops", Port: 2222, KeyPath: "~/.ssh/key", HostKey: "ssh-ed25519 AAAA", Bastion: &inventory.SSH{Address: "jump.test"}},
		{Address: "alias", ConfigPath: "config", Options: map[string]string{"ForwardAgent": "no", "ConnectTimeout": "5"}},
		nil,
		{Address: "10.0.0.4", ConfigPath: "/dev/null", Options: map[string]string{"Ciphers": "a,b"}},
	} {
		host := cluster.Hosts[i]
		if diff := cmp.Diff(want, host.SSH); diff != "" || host.Local != (want == nil) {
			t.Errorf("%s (local: %t): %s", host.Name, host.Local, diff)
		}
	}
}

func TestFind(t *testing.T) {
	t.Parallel()
	cluster, err := read(t, hosts)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"WEB.West.test": "web.west.test", "10.0.0.1": "web.east.test", "192.0.2.1": "web.east.test", "db.east.test": "db", "10.0.0.4": "10.0.0.4",
		"web": "", "web.north.test": "", "10": "", "": "",
	} {
		if got, err := cluster.Find(name); got.Name != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", name, got.Name, err, want)
		}
	}
}

func TestReadTakesOneInventoryAndNothingElse(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                      "the file is empty",
		"rules: []":             "this is not a Cargoship inventory",
		hosts + "---\n" + hosts: "the file has a second document",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
