//go:build integration

package packaging_test

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
	"portcullis/integration/lab/mainjob"
	"portcullis/tools/hooktool"
)

func TestDebInstallsAndLeavesAWorkingHost(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Horizon: true, Bare: true})
	host.Put(lab.Package(t, lab.Checkout(t), "deb"), "/root/portcullis.deb")
	host.Run("apt-get", "install", "-y", "./portcullis.deb")
	if strings.Contains(host.Run("nft", "list", "tables"), "portcullis") {
		t.Error("installing turned the firewall on")
	}
	packagingCheckInstall(t, host, "/usr")

	// The snap's test has the charm; this is the same protection with none.
	host.ServeHorizon()
	host.Put(lab.Checkout(t, "docs/examples/policy"), "/root/policy")
	host.WriteFile("/root/firewall.yaml", "rules: [{action: deny, port: 80, except: [10.1.1.0/24, 'fd00:1::/64']}]\n", 0o644)
	host.Sh("portcullis overrides apply policy; portcullis firewall load firewall.yaml; portcullis firewall enable")

	lab.HasAll(t, "removal", host.Run("apt-get", "purge", "-y", "portcullis"), "stay in", "firewall disable")
	packagingSurvivesRemoval(t, host)

	// What the removal's message advises.
	host.Sh("apt-get install -y ./portcullis.deb; portcullis firewall disable; portcullis overrides clear; apt-get purge -y portcullis")
	host.Expect(mainjob.Port(lab.Open, lab.Open, lab.Open))
	if left := host.TrySh("grep -rli portcullis /etc; find /etc /usr -iname '*portcullis*'").Stdout; left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

func TestMakeInstall(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Bare: true})
	stage, out := t.TempDir(), "OUT="+filepath.Join(t.TempDir(), "portcullis")
	// The page's two ways, into one place in the stage, so that the second installs over the first.
	page := strings.NewReplacer("sudo ", "", "~/.local", "/usr/local").Replace(docpage.Block(t, "how-to/install.md", "make install"))
	packagingRun(t, lab.Checkout(t), "env", "MAKEFLAGS="+out+" DESTDIR="+stage, "sh", "-ec", page)
	host.Put(filepath.Join(stage, "usr/local"), "/usr/local")
	packagingCheckInstall(t, host, "/usr/local")

	packagingRun(t, lab.Checkout(t), "make", "uninstall", "DESTDIR="+stage)
	if left := packagingRun(t, stage, "find", "!", "-type", "d"); left != "" {
		t.Errorf("uninstall left:\n%s", left)
	}

	// Juju's tools are links to jujud, or to jujuc.
	prefix := filepath.Join(stage, "usr/local")
	packagingRun(t, prefix, "ln", "-s", "jujuc", "bin/close-port")
	output, err := exec.Command("make", "-C", lab.Checkout(t), "install", out, "PREFIX="+prefix).CombinedOutput()
	lab.HasAll(t, "an install over Juju's tools", string(output), "close-port\" belongs to another program")
	packagingRun(t, lab.Checkout(t), "make", "uninstall", "PREFIX="+prefix)
	if left := packagingRun(t, prefix, "find", "!", "-type", "d", "-printf", "%P %l"); err == nil || left != "bin/close-port jujuc" {
		t.Errorf("over Juju's tools, install ended with %v and left %q", err, left)
	}
}

func TestGoInstallFromAClone(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Bare: true})
	clone, bin := packagingClone(t), t.TempDir()
	build, links, _ := strings.Cut(docpage.Block(t, "how-to/install.md", "go install"), "\n")
	packagingRun(t, clone, "env", "GOBIN="+bin, "sh", "-ec", build)
	host.Put(bin, "/usr/local/bin")
	lab.HasAll(t, "version", host.Run("portcullis", "version"), packagingRun(t, clone, "git", "rev-parse", "--short=12", "HEAD"))
	host.Sh(strings.ReplaceAll(links, "DIR", "/opt/tools"))
	packagingCheckTools(t, host, "/opt/tools")
	lab.HasAll(t, "the plugin's description", host.Run("/opt/tools/juju-portcullis", "--description"), "juju expose")
}

func TestPackagesAreReproducible(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	first, second := packagingClone(t), packagingClone(t)
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		for format, unpack := range map[string]string{
			"deb":  `dpkg-deb --extract "$0" . && mv usr/bin .`,
			"snap": `unsquashfs -force -dest . "$0"`,
		} {
			one := lab.Package(t, first, format, "ARCH="+arch)
			// Another folder, time, zone and umask.
			other := packagingRun(t, second, "sh", "-c", `umask 077; TZ=Asia/Tokyo make -s "$@"`, "sh", format, "ARCH="+arch)
			if !bytes.Equal(packagingRead(t, one), packagingRead(t, filepath.Join(second, other))) {
				t.Errorf("two builds of %s differ", filepath.Base(one))
			}

			dir := t.TempDir()
			packagingRun(t, dir, "sh", "-c", unpack, one)
			for _, name := range []string{"portcullis", "portcullis-tool"} {
				program, err := elf.NewFile(bytes.NewReader(packagingRead(t, filepath.Join(dir, "bin", name))))
				if err != nil || program.Machine != machine || program.Section(".interp") != nil {
					t.Errorf("%s holds no static %s for %s (%v)", filepath.Base(one), name, arch, err)
				}
			}
		}
	}

	packagingRun(t, first, "make", "-s", "charm")
	packagingRun(t, second, "sh", "-c", "umask 077; TZ=Asia/Tokyo make -s charm")
	charm := packagingRead(t, filepath.Join(first, "dist/portcullis.charm"))
	files, err := zip.NewReader(bytes.NewReader(charm), int64(len(charm)))
	if err != nil || !bytes.Equal(charm, packagingRead(t, filepath.Join(second, "dist/portcullis.charm"))) {
		t.Fatalf("two builds of the charm differ (%v)", err)
	}
	for name, machine := range map[string]elf.Machine{"x86_64": elf.EM_X86_64, "aarch64": elf.EM_AARCH64} {
		content, _ := fs.ReadFile(files, "bin/"+name+"/portcullis")
		if program, err := elf.NewFile(bytes.NewReader(content)); err != nil || program.Machine != machine || program.Section(".interp") != nil {
			t.Errorf("the charm holds no static program for %s (%v)", name, err)
		}
	}
}

// packagingCheckInstall uses all that is installed under a prefix, as a user's shell would find it.
func packagingCheckInstall(t *testing.T, host *lab.Machine, prefix string) {
	t.Helper()
	commit := packagingRun(t, lab.Checkout(t), "git", "rev-parse", "--short=12", "HEAD")
	lab.HasAll(t, "version", host.Run("portcullis", "version"), commit)
	if juju := host.Run("find", prefix+"/bin", "-name", "juju*", "!", "-name", "juju-portcullis"); juju != "" {
		t.Errorf("these would shadow Juju's programs:\n%s", juju)
	}
	lab.HasAll(t, "the plugin's description", host.Run(prefix+"/bin/juju-portcullis", "--description"), "juju expose")
	packagingCheckTools(t, host, prefix+"/bin")
	for page, phrase := range map[string]string{"portcullis": "firewall", "open-port": "endpoints", "portcullis-expose": "to-cidrs"} {
		lab.HasAll(t, "man "+page, host.Run("env", "MANWIDTH=1000", "man", page), phrase)
	}

	// Each shell has to find the completions by itself.
	host.Sh(packagingInScratch + "portcullis add-space backstage 10.9.0.0/16")
	typed := "portcullis run --unit we\nportcullis expose web --endpoints s\nportcullis expose web --to-spaces b\nopened-ports --for\n"
	for _, shell := range [][]string{
		{"zsh", "-fc", lab.TabCompleter, "completer", "bash --norc", "source /usr/share/bash-completion/bash_completion"},
		{"zsh", "-fc", lab.TabCompleter, "completer", "zsh -f", "bindkey -e; autoload compinit; compinit -u"},
		// Debian's fish looks outside /usr only when this names the place.
		{"XDG_DATA_DIRS=" + prefix + "/share", "fish", "-c", "while read -l line; complete -C $line; end"},
	} {
		got := host.Feed(typed, append([]string{"env", "PORTCULLIS_ROOT=/srv/scratch"}, shell...)...)
		lab.HasAll(t, "completion after "+shell[len(shell)-1], got, "web/0", "site", "backstage", "--format")
	}
}

const packagingInScratch = "export PORTCULLIS_ROOT=/srv/scratch; mkdir -p $PORTCULLIS_ROOT\n"

// packagingCheckTools deploys a unit in a scratch root, and calls each tool by its link and from a hook.
func packagingCheckTools(t *testing.T, host *lab.Machine, dir string) {
	t.Helper()
	host.WriteFile("/root/web/metadata.yaml", "name: web\nprovides: {site: {interface: http}}\n", 0o644)
	host.Sh(packagingInScratch + "portcullis deploy ./web")
	got := host.Sh(packagingInScratch + "export JUJU_UNIT_NAME=web/0; cd " + dir + `
		./open-port 80/tcp; ./open-port 53/udp; ./close-port 80/tcp; ./opened-ports`)
	if got != "53/udp\n" {
		t.Errorf("the tools in %s list %q", dir, got)
	}
	for _, tool := range slices.DeleteFunc(hooktool.Names(), func(name string) bool { return strings.HasPrefix(name, "juju-") }) {
		lab.HasAll(t, tool, host.Run("env", "JUJU_UNIT_NAME=web/0", dir+"/"+tool, "--help"), "Usage: "+tool)
	}
	inHook := host.Sh(packagingInScratch + `portcullis run --unit web/0 'opened-ports; readlink -f "$(command -v opened-ports)"'`)
	lab.HasAll(t, "a hook's output", inHook, "53/udp\n", "/bin/portcullis-tool\n")
}

// packagingSurvivesRemoval sees that, with the program gone, the firewall and the
// dashboard come through a reload and a reboot as they were.
func packagingSurvivesRemoval(t *testing.T, host *lab.Machine) {
	t.Helper()
	if out := host.TrySh("command -v portcullis"); out.Code == 0 {
		t.Fatalf("the program is still at %s", out.Stdout)
	}
	host.Run("systemctl", "reload", "nftables")
	host.Expect(mainjob.Port(lab.Open, lab.Open, lab.Drop))
	host.Reboot()
	host.Run("systemctl", "start", "portcullis-sync.service")
	packagingAllUnitsWork(t, host)
	mainjob.Check(t, host)
}

func packagingAllUnitsWork(t *testing.T, host *lab.Machine) {
	t.Helper()
	if failed := host.Run("systemctl", "--failed", "--no-legend"); failed != "" {
		t.Errorf("failed units:\n%s%s", failed, host.Run("journalctl", "--boot", "--priority=warning"))
	}
}

// packagingClone returns a clone of the checkout's last commit, which borrows its tools.
func packagingClone(t *testing.T) string {
	t.Helper()
	clone, tools := t.TempDir(), lab.Checkout(t, ".tools")
	// CI's checkout may belong to another user, and git trusts that only from a file.
	trust := filepath.Join(t.TempDir(), "gitconfig")
	packagingRun(t, clone, "git", "config", "--file", trust, "safe.directory", "*")
	packagingRun(t, clone, "env", "GIT_CONFIG_GLOBAL="+trust, "git", "clone", "--quiet", "file://"+lab.Checkout(t), ".")
	packagingRun(t, clone, "sh", "-ec", `mkdir -p "$0"; ln -s "$0" .tools; echo .tools >>.git/info/exclude`, tools)
	return clone
}

// packagingRun runs a program on the real machine, and returns its trimmed output.
func packagingRun(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	// Whatever runs the tests must not pass its own settings on to make.
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains([]string{"MAKEFLAGS", "MAKELEVEL", "PREFIX"}, name)
	})
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", args, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func packagingRead(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
