//go:build integration

package bench_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"portcullis/integration/lab"
)

var measure = flag.Bool("measure", false, "run at full size, and print the figures")

func TestRows(t *testing.T) {
	lab.NeedRoot(t)
	programs := t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", programs, "./decode", "./empty", "./portfloor", "./stopwatch", "./syncfloor")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	lab.Binary(t)

	r := &report{}
	if *measure {
		r.begin(t)
		defer r.end(t)
	}
	for _, row := range []struct {
		name string
		run  func(*bench)
	}{
		{"hook", inHook}, {"sync", idleSync}, {"ports", durablePorts}, {"hundred", hundredPorts}, {"beside", besideLargeUnits},
		{"blocklist", loadBlocklist}, {"loaded", withBlocklist}, {"zip", stageZIP}, {"relations", settleRelations}, {"roles", manyRoles},
		{"log", withLog}, {"flood", underFlood},
		{"allows", firewalldAllows},
		{"closing", closeExposed}, {"rules", loadRules},
		{"model", followLargeModel}, {"expose", exposeInJuju},
	} {
		t.Run(row.name, func(t *testing.T) {
			if !*measure {
				t.Parallel()
			}
			row.run(&bench{T: t, report: r, programs: programs})
		})
	}
}

// A bench is one row's test.
type bench struct {
	*testing.T
	*report
	programs string
}

// size picks between a measurement's number and the smoke test's.
func size(measured, smoke int) int {
	if *measure {
		return measured
	}
	return smoke
}

// A host is a lab machine whose files are on a real disk, with a stopwatch running on it.
type host struct {
	*lab.Machine
	*stopwatch
}

func (b *bench) host(options lab.Options) host {
	b.Helper()
	options.Disk = true
	m := lab.NewHost(b, options)
	if *measure {
		b.needDisk(m)
	}
	m.Put(b.programs, "/usr/local/bin")
	return host{m, b.start(m, "stopwatch")}
}

// needDisk stops a measurement in which a sync would be free.
func (b *bench) needDisk(m *lab.Machine) {
	b.Helper()
	options := m.Run("findmnt", "--noheadings", "--output", "OPTIONS", "/")
	_, upper, _ := strings.Cut(options, "upperdir=")
	upper, _, _ = strings.Cut(upper, ",")
	var fs unix.Statfs_t
	b.must(unix.Statfs(upper, &fs))
	if fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.RAMFS_MAGIC || strings.Contains(options, "volatile") {
		b.Fatalf("%s does not reach a disk; set PORTCULLIS_LAB_CACHE to a folder that does", filepath.Dir(upper))
	}
}

// unitHost returns a host with the firewall on and shut by default, and an exposed unit, app/0.
func (b *bench) unitHost(firewall lab.Firewall) host {
	b.Helper()
	h := b.host(lab.Options{Firewall: firewall})
	h.WriteFile("/root/app/metadata.yaml", "name: app\nsummary: s\ndescription: d\n", 0o644)
	h.WriteFile("/root/app/hooks/update-status", "#!/bin/sh\n. /root/hook.sh\n", 0o755)
	h.WriteFile("/root/host.yaml", "default: deny\n", 0o644)
	h.Sh(`portcullis deploy ./app; portcullis expose app; portcullis install-tools /usr/local/bin
		portcullis firewall load host.yaml; portcullis firewall enable --backend ` + string(firewall))
	h.stopwatch = b.start(h.Machine, "env", "JUJU_UNIT_NAME=app/0", "stopwatch")
	return h
}

// expect probes TCP ports of a host from an address in each family.
func (b *bench) expect(h host, open bool, ports ...int) {
	b.Helper()
	type probe struct{ from, service string }
	var probes []probe
	for _, port := range ports {
		probes = append(probes, probe{"10.1.1.1", tcp(port)}, probe{"2001:db8::7", tcp(port)})
	}
	for i, got := range lab.All(probes, func(p probe) lab.Result { return h.Inbound(p.from, p.service) }) {
		if open && got != lab.Open || !open && !got.Blocked() {
			b.Fatalf("%v is %s; want open: %v", probes[i], got, open)
		}
	}
}

// serve listens on TCP ports, without which a blocked probe proves nothing.
func (h host) serve(ports ...int) {
	for _, port := range ports {
		h.Serve(tcp(port))
	}
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func tcp(port int) string { return fmt.Sprint(port, "/tcp") }

// apart returns n ports from first on. No two are neighbours, so none merge into a range.
func apart(first, n int) []int {
	ports := make([]int, n)
	for i := range ports {
		ports[i] = first + 2*i
	}
	return ports
}

// eachPort returns a command for each port, from a format that takes its number.
func eachPort(format string, ports []int) []string {
	commands := make([]string, len(ports))
	for i, port := range ports {
		commands[i] = fmt.Sprintf(format, port)
	}
	return commands
}
