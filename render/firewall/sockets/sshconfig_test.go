package sockets

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"portcullis/unitstate/disk"
)

func rootWith(t testing.TB, files map[string]string) SSHServer {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	root, err := disk.NewRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	return SSHServer{Root: root}
}

func TestConfiguredPorts(t *testing.T) {
	const config, unit = "etc/ssh/sshd_config", "usr/lib/systemd/system/ssh.socket"
	for name, tc := range map[string]struct {
		files map[string]string
		want  []uint16
	}{
		"no files": {},
		"spellings": {
			map[string]string{config: "\ufeffPort 1\r\n#Port 9\n\tport=2\nPORT = \"3\" # why\nPort\nPort x\nPort 70000\nGatewayPorts 9"},
			[]uint16{1, 2, 3},
		},
		"listen addresses": {
			map[string]string{config: "ListenAddress 10.0.0.1:1\nListenAddress [::]:2 rdomain a\nListenAddress fd00::9\nListenAddress host:3\n"},
			[]uint16{1, 2, 3},
		},
		"includes": {
			map[string]string{
				config:                         "Include /etc/ssh/sshd_config.d/*.conf \"a b\" /opt/*/ssh missing\n",
				"etc/ssh/sshd_config.d/a.conf": "Port 1\nInclude sshd_config\n",
				"etc/ssh/sshd_config.d/a.bak":  "Port 9\n",
				"etc/ssh/a b":                  "Port 2\n",
				"opt/site/ssh":                 "Port 3\n",
			},
			[]uint16{1, 2, 3},
		},
		"packaged default": {map[string]string{"usr/" + config: "Port 1\n"}, []uint16{1}},
		"daemon options": {
			map[string]string{
				"etc/default/ssh":    "#SSHD_OPTS=-p9\nSSHD_OPTS=\"-4 -p 1 -p2 -o 'Port 3' -f /etc/other\"\n",
				"etc/other":          "Port 4\n",
				"etc/sysconfig/sshd": "OPTIONS=-oPort=5\n",
			},
			[]uint16{1, 2, 3, 4, 5},
		},
		"socket activation": {
			map[string]string{
				unit:                                     "[Socket]\nListenStream=9\n",
				unit + ".d/a.conf":                       "ListenStream=8\n",
				"etc/systemd/system/ssh.socket.d/a.conf": "[Socket]\nListenStream=\nListenStream=1",
				"run/systemd/generator/ssh.socket.d/b.conf": "ListenStream = [::]:2\nListenStream=vsock::7\nListenStream=/run/s\n",
			},
			[]uint16{1, 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := rootWith(t, tc.files).configuredPorts(); !slices.Equal(got, tc.want) {
				t.Errorf("ports = %v, want %v", got, tc.want)
			}
		})
	}
}
