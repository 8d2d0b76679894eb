package backend_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/disk"
)

type detected struct {
	backend.Backend
	name     string
	presence backend.Presence
}

func (d detected) Name() string                                     { return d.name }
func (d detected) Detect(context.Context) (backend.Presence, error) { return d.presence, nil }

func TestChoose(t *testing.T) {
	const absent, stopped, running = backend.Absent, backend.Stopped, backend.Running
	for _, c := range []struct {
		release                  string
		firewalld, ufw, nftables backend.Presence
		chosen, notRunning       string
	}{
		{"ID=debian", running, running, running, "ufw", ""},
		{"ID=ubuntu\r\n", running, stopped, running, "", "ufw"},
		{"ID=debian", running, absent, running, "firewalld", ""},
		{"ID=debian", stopped, absent, running, "nftables", ""},
		{"ID=debian", absent, absent, stopped, "", ""},
		{"ID=linuxmint\nID_LIKE='ubuntu debian'", absent, stopped, running, "", "ufw"},
		{"ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"", stopped, running, running, "", "firewalld"},
		{"ID=opensuse-leap\nID_LIKE=\"suse opensuse\"", running, running, running, "firewalld", ""},
		{"ID=fedora\nVARIANT_ID=coreos", stopped, absent, running, "nftables", ""},
		{"ID=arch", stopped, stopped, running, "nftables", ""},
		{"", running, running, running, "firewalld", ""},
		{"", absent, running, running, "ufw", ""},
	} {
		dir := t.TempDir()
		root, err := disk.NewRoot(dir)
		if err = errors.Join(err, os.Mkdir(filepath.Join(dir, "etc"), 0o755),
			os.WriteFile(filepath.Join(dir, "etc/os-release"), []byte(c.release), 0o644)); err != nil {
			t.Fatal(err)
		}
		b, err := backend.Choose(t.Context(), root, []backend.Backend{
			detected{name: "firewalld", presence: c.firewalld}, detected{name: "ufw", presence: c.ufw}, detected{name: "nftables", presence: c.nftables},
		})
		if c.chosen != "" {
			if err != nil || b.Name() != c.chosen {
				t.Errorf("%+v: got %v, %v", c, b, err)
			}
		} else if refusal, ok := errors.AsType[*backend.NotRunningError](err); !ok || refusal.Name != c.notRunning {
			t.Errorf("%+v: got %v, %v", c, b, err)
		} else if strings.Contains(err.Error(), "use --backend firewalld") != (c.firewalld == running) ||
			strings.Contains(err.Error(), "use --backend ufw") != (c.ufw == running) {
			t.Errorf("%+v: the hint does not name what runs: %v", c, err)
		}
	}
}
