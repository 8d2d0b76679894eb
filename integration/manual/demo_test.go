//go:build integration

package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

// demoAsNobody runs a command in a copy of the checkout, as the user nobody, with
// only Go, make and the shell's basics on PATH. In a mount namespace of its own,
// it lends that user root's Go caches and flags, to save compiling everything again.
const demoAsNobody = `
export CGO_ENABLED=0 GOFLAGS="${GOFLAGS-} -trimpath"
go build -o /dev/null ./integration/demo
mount -t tmpfs -o mode=755 tmpfs "$0"
mkdir "$0"/{src,bin,go,mod,cache,upper,work,tmp}
tar -c --exclude=./{.git,.tools,bin,dist} . | tar -x -C "$0/src"
mount --bind -o ro "$(go env GOROOT)" "$0/go"
mount --bind -o ro "$(go env GOMODCACHE)" "$0/mod"
mount -t overlay -o "lowerdir=$(go env GOCACHE),upperdir=$0/upper,workdir=$0/work" overlay "$0/cache"
for program in make sh bash dirname unshare true; do ln -s "$(type -P $program)" "$0/bin/"; done
chown -R nobody "$0"/{src,tmp}
chown nobody "$0"/cache{,/??}
cd "$0/src"
setpriv --reuid=nobody --regid=nogroup --clear-groups env -i PATH="$0/bin:$0/go/bin" \
	TMPDIR="$0/tmp" GOCACHE="$0/cache" GOMODCACHE="$0/mod" GOFLAGS="$GOFLAGS" GOPROXY=off sh -ec "$1"
ls -A "$0/tmp" | sed 's/^/left behind: /'
`

func TestDemoNeedsNoRoot(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	lab.Binary(t)
	// Where users may not have namespaces, the second run is the only kind there is.
	const script = `
		if unshare -Urn true; then
			make demo
			echo ====
			unshare -Ur sh -ec 'echo 0 >/proc/sys/user/max_user_namespaces; make demo'
		else
			echo ====
			make demo
		fi`
	scratch := t.TempDir()
	if err := os.Chmod(filepath.Dir(scratch), 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("unshare", "--mount", "bash", "-euo", "pipefail", "-c", demoAsNobody, scratch, script)
	cmd.Dir = lab.Checkout(t)
	output, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(output), "left behind") {
		t.Fatalf("%v\n%s", err, output)
	}
	whole, degraded, _ := strings.Cut(string(output), "====\n")

	always := []string{"nova_policy.d/builders.yaml", "https://keystone.example.com:5000/v3", "80/tcp", "Left out: apache"}
	lab.HasAll(t, "the demo with no namespaces", degraded, append(always,
		"from 10.1.1.7     would be let in", "from 203.0.113.9  would be kept out", "Left out too: packets")...)
	if strings.Contains(degraded, "firewall enable --") {
		t.Errorf("with no namespaces, the demo turned the firewall on:\n%s", degraded)
	}
	if strings.HasPrefix(whole, "unshare:") {
		lab.Skip(t, "the demo sends packets only where users may have namespaces: "+whole)
	}
	// A slow machine sends a first packet again, which the log counts.
	once := regexp.MustCompile(`(closed +)\d+ +`).ReplaceAllString(whole, "${1}1        ")
	lab.HasAll(t, "the demo, which the README quotes", once, strings.Split(docpage.Blocks(t, "../README.md", "text")[0], "...\n")...)
	lab.HasAll(t, "the demo", whole, append(always,
		"from 10.1.1.7     let in", "from fd00:1::7    let in", "from 203.0.113.9  kept out", "from 2001:db8::9  kept out",
		"from 10.1.1.7     kept out", "The connections were real")...)
}
