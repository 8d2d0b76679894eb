package fleet

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"portcullis/render/firewall/inventory"
)

func TestLoginsThatAreNotPlainDataAreRefused(t *testing.T) {
	for _, login := range []inventory.SSH{
		{Address: "web-1.example.net", User: "deploy@CORP", Options: map[string]string{"proxyjump": "me@jump:2222"}},
		{Address: "fe80::1%eth0", KeyPath: `~/my "keys"/100%`, HostKey: "ssh-ed25519 AAAA"},
	} {
		if err := checkLogin(&login); err != nil {
			t.Errorf("%+v: %v", login, err)
		}
	}
	for _, login := range []inventory.SSH{
		{}, {Address: "-oPort=1"}, {Address: "a b"}, {Address: "$(a)"}, {Address: "a;b"}, {Address: "ssh://a"},
		{Address: "a", User: "`a`"}, {Address: "a", KeyPath: "a\nb"}, {Address: "a", KeyPath: "${HOME}/a"},
		{Address: "a", HostKey: "ssh-ed25519 AAAA\n* ssh-rsa BBBB"}, {Address: "a", Bastion: &inventory.SSH{Address: "a b"}},
		{Address: "a", Options: map[string]string{"ProxyCommand": "true"}}, {Address: "a", Options: map[string]string{"ProxyJump": "a;b"}},
	} {
		if checkLogin(&login) == nil {
			t.Errorf("%+v was accepted", login)
		}
	}
}

// "ssh -G" prints the settings that ssh would use, and connects to nothing.
func TestSSHReadsOurArgumentsAsMeant(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("ssh is not installed")
	}
	config := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(config, []byte("ControlMaster auto\nControlPath /tmp/shared\nRemoteCommand tmux\nProxyJump bastion\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	args, err := sshArgs(&inventory.SSH{
		Address: "localhost", Port: 2222, User: "deploy", KeyPath: `/my "keys"/100%`,
		Options: map[string]string{"ControlMaster": "yes", "ConnectTimeout": "3"},
	}, config, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "ssh", append([]string{"-G"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	lines := strings.Split(string(output), "\n")
	for _, want := range []string{"user deploy", "port 2222", `identityfile /my "keys"/100%%`, "controlmaster false", "batchmode yes", "connecttimeout 3", "proxyjump bastion"} {
		if !slices.Contains(lines, want) {
			t.Errorf("ssh does not say %q", want)
		}
	}
	if bytes.Contains(output, []byte("/tmp/shared")) || bytes.Contains(output, []byte("tmux")) {
		t.Errorf("the user's shared connection or remote command is in use:\n%s", output)
	}
}

func TestScriptsSurviveAnyLoginShell(t *testing.T) {
	if strings.ContainsAny(inspectScript+installScript, "'\\\n!") {
		t.Error("a script holds a character that fish or csh reads inside single quotes")
	}
}

func TestWhichBinaryIsShipped(t *testing.T) {
	binaries := []Binary{{machine: 183, sum: "arm"}, {machine: 62, sum: "amd"}}
	for survey, want := range map[string]string{
		"Linux x86_64 0 - -":                            "amd",
		"Linux aarch64 1000 - -":                        "arm",
		"Linux x86_64 0 /usr/local/bin/portcullis old":  "amd",
		"Linux x86_64 0 /usr/local/bin/portcullis amd":  "nothing",
		"Linux x86_64 0 /usr/local/bin/portcullis -":    "nothing",
		"Linux x86_64 0 /snap/bin/portcullis -":         "nothing",
		"Linux riscv64 0 /usr/local/bin/portcullis old": "nothing",
		"Linux riscv64 0 - -":                           `none here is built for "riscv64"; install it there, or name a build with --binary`,
		"FreeBSD amd64 0 - -":                           `the host runs "FreeBSD"`,
		"Linux x86_64 0 /tmp/other -":                   "cannot read the host's description",
	} {
		var (
			r      remote
			binary *Binary
		)
		err := r.parseInspection([]byte("Welcome!\n" + replyMark + survey + "\nGoodbye\n"))
		if err == nil {
			binary, err = r.binaryToShip(binaries)
		}
		got := "nothing"
		if err != nil {
			got = err.Error()
		} else if binary != nil {
			got = binary.sum
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", survey, got, want)
		}
	}
}

func TestReadBinaryKnowsItsArchitecture(t *testing.T) {
	machine, known := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	b, err := ReadBinary("/proc/self/exe")
	if err != nil || b.fits(machine) != known || b.fits("mips") {
		t.Errorf("machine = %d, error = %v", b.machine, err)
	}
	if _, err := ReadBinary("/dev/zero"); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("an endless file gave %v", err)
	}
	if _, err := ReadBinary("push.go"); err == nil {
		t.Error("a text file was taken for a binary")
	}
}

func TestServeRefusesAnotherProtocol(t *testing.T) {
	err := Serve(strings.NewReader(`{"version":2}`), new(bytes.Buffer), func(Request) Reply {
		t.Error("the request was handled")
		return Reply{}
	})
	if err == nil || !strings.Contains(err.Error(), "install the same release") {
		t.Errorf("error = %v", err)
	}
}

func FuzzReply(f *testing.F) {
	f.Add("motd", "line\n"+replyMark+`{"status":"changed"}`)
	f.Fuzz(func(t *testing.T, noise, message string) {
		_, _ = parseReply([]byte(noise))
		_ = new(remote).parseInspection([]byte(noise))

		output := bytes.NewBufferString(noise)
		if err := Serve(strings.NewReader(`{"version":1}`), output, func(Request) Reply { return Reply{Status: Refused, Error: message} }); err != nil {
			t.Fatal(err)
		}
		if reply, err := parseReply(output.Bytes()); err != nil || reply.Status != Refused {
			t.Errorf("reply = %+v, %v", reply, err)
		}
	})
}
