package controller

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate/disk"
	"portcullis/unitstate/jujumodel"
)

// What an agent writes in its agent.conf comes back, whatever its password holds.
func FuzzAgentConfComesBack(f *testing.F) {
	f.Add("[fd00::1]:17070", "1e3", "-----BEGIN CERTIFICATE-----\nAAAA\n", "x\nmodel: other")
	top := f.TempDir()
	dir := filepath.Join(top, agentsDir, "machine-2-lxd-0")
	root, err := disk.NewRoot(top)
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		f.Fatal("cannot make the agent's folder", err)
	}
	f.Fuzz(func(t *testing.T, address, uuid, cert, password string) {
		type conf struct {
			APIAddresses               []string
			APIPassword, Model, CACert string
		}
		var back conf
		written := conf{[]string{"10.0.0.2:17070", address}, password, "model-" + uuid, cert}
		text, err := yaml.Marshal(written)
		if err != nil || yaml.Unmarshal(text, &back) != nil || !reflect.DeepEqual(back, written) {
			return // the library cannot write it
		}
		if !utf8.ValidString(address) || !utf8.ValidString(uuid) || !utf8.ValidString(cert) {
			return
		}
		if err := os.WriteFile(filepath.Join(dir, "agent.conf"), append([]byte("# format 2.0\n"), text...), 0o600); err != nil {
			t.Fatal(err)
		}
		want := Agent{Machine: "2/lxd/0", Target: Target{Addresses: written.APIAddresses, ModelUUID: uuid, CACert: cert}}
		if got, err := ReadAgent(root); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %+v, %v", text, got, err)
		}
	})
}

// The charm hands the leader's model to the other machines as JSON, and each must see in it what the leader would.
func FuzzModelGivesOneViewEverywhere(f *testing.F) {
	f.Add(`{"status":{"machines":{"0":{"ip-addresses":["10.0.0.1"]},"1":{"containers":{"1/lxd/0":{"ip-addresses":["fe80::1%e","::ffff:10.0.0.2"]}}}},
		"applications":{"a":{"exposed":true,"exposed-endpoints":{"e":{"expose-to-spaces":["s"],"expose-to-cidrs":["::/0"]}},"endpoint-bindings":{"e":"s"},
		"units":{"a/0":{"machine":"0","opened-ports":["80-90/udp","icmp"]}}},"b":{"units":{"b/0":{"machine":"1/lxd/0"}}}},
		"relations":[{"endpoints":[{"application":"a"},{"application":"b"}]}]},"spaces":{"results":[{"name":"s","subnets":[{"cidr":"10.1.0.0/16"}]}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var replies Replies
		if json.Unmarshal([]byte(text), &replies) != nil {
			return
		}
		read, err := replies.Model()
		if err != nil {
			return
		}
		handed := &jujumodel.Model{}
		if data, err := json.Marshal(read); err != nil || json.Unmarshal(data, handed) != nil {
			t.Fatalf("%s does not read back: %v", data, err)
		}
		seenBy := func(m *jujumodel.Model, machine string) string {
			view, hosts, err := m.View(machine, jujumodel.TrustRelated, jujumodel.View{})
			seen, _ := json.Marshal([]any{view, hosts, err == nil})
			return string(seen)
		}
		for machine := range read.Machines {
			if want, got := seenBy(read, machine), seenBy(handed, machine); got != want {
				t.Errorf("machine %q sees %s, want %s", machine, got, want)
			}
		}
	})
}
