package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"portcullis/integration/wire"
)

const (
	stagedTree   = "/etc/openstack-dashboard/policy.d"
	settingsFile = "/etc/openstack-dashboard/local_settings.d/zz_dashboard_charm.py"
)

// A demo does nothing more once a step has failed, so that the story reads straight through.
type demo struct {
	binary, dir string
	// network is nil where namespaces are not to be had. The firewall then stays off.
	network *network
	err     error
}

func show(binary, examples string, network *network) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	// An interrupt fails the command that is running, and the folder is still removed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGPIPE)
	dir, err := os.MkdirTemp("", "portcullis-demo-")
	if err != nil {
		return err
	}
	d := &demo{binary: binary, dir: dir, network: network, err: furnish(dir, examples)}
	d.tell()
	return errors.Join(d.err, os.RemoveAll(dir))
}

func (d *demo) tell() {
	d.say("# Deploy the example dashboard, with a ZIP of policy overrides.")
	d.run(0, "deploy", "docs/examples/dashboard", "--config", "use-policyd-override=true", "--resource", "policyd-override=policy.zip")
	d.listTree()

	d.say("\n# A ZIP with a mistake is refused, and the good rules stay in force.")
	d.run(1, "attach-resource", "dashboard", "policyd-override=typo.zip")
	d.run(0, "overrides", "can", "member", "compute", "os_compute_api:servers:create")

	d.say("\n# Relate it to a Keystone that runs elsewhere. Its settings follow the relation's data.")
	d.run(0, "integrate", "dashboard:identity", "--remote", "docs/examples/keystone.yaml")
	d.showSetting("OPENSTACK_KEYSTONE_URL = 'https://keystone.example.com:5000/v3'")

	d.say("\n# The charm's hook opened port 80. Let only the office reach it.")
	if d.network != nil {
		d.run(0, "firewall", "enable", "--backend", "nftables")
	}
	d.run(0, "expose", "dashboard", "--endpoints", "website", "--to-cidrs", officeV4+","+officeV6)
	d.run(0, "ports")
	d.visit(insiderV4, insiderV6)
	if d.network != nil {
		d.say("\n# The firewall's log says who was kept out.")
		d.run(0, "firewall", "log")
	}

	d.say("\n# Close the port. The server still listens, and nobody gets in.")
	d.run(0, "run", "--unit", "dashboard/0", "close-port 80/tcp")
	d.visit()

	d.say("\n# All this ran in a scratch folder, now removed. Left out: apache, and all of")
	d.say("# Horizon but its policy folder.")
	if d.network != nil {
		d.say("# The connections were real, through nftables, in the demo's own namespaces.")
	} else {
		d.say("# Left out too: packets. This system gives an ordinary user no working network")
		d.say("# namespace, so the firewall stayed off, and the verdicts are \"firewall explain\"'s.")
	}
}

func (d *demo) say(format string, args ...any) {
	if d.err == nil {
		_, d.err = fmt.Printf(format+"\n", args...)
	}
}

// run shows a command and what it prints. It must end with the given status.
func (d *demo) run(status int, args ...string) {
	typed := slices.Clone(args)
	for i, arg := range typed {
		if strings.Contains(arg, " ") {
			typed[i] = `"` + arg + `"`
		}
	}
	d.say("$ portcullis %s", strings.Join(typed, " "))
	if d.err != nil {
		return
	}
	var output strings.Builder
	cmd := d.command(args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	var err error
	if d.network != nil {
		err = d.network.host.Do(cmd.Run)
	} else {
		err = cmd.Run()
	}
	fmt.Print(strings.ReplaceAll(output.String(), d.root(), "$ROOT"))
	if got := cmd.ProcessState.ExitCode(); got != status {
		d.err = fmt.Errorf("that command should have ended with status %d, not %d (%v)", status, got, err) //nolint:errorlint // An ExitError is taken to have been reported.
	}
}

func (d *demo) root() string { return filepath.Join(d.dir, "root") }

func (d *demo) command(args ...string) *exec.Cmd {
	cmd := exec.Command(d.binary, args...)
	cmd.Dir, cmd.Env = d.dir, []string{"PORTCULLIS_ROOT=" + d.root(), "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (d *demo) listTree() {
	d.say("Staged in $ROOT%s:", stagedTree)
	if d.err != nil {
		return
	}
	tree := os.DirFS(d.root() + stagedTree)
	d.err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		origin := "copied from Horizon"
		if strings.HasSuffix(filepath.Dir(path), "_policy.d") {
			origin = "from the ZIP, checked and rewritten"
		}
		d.say("  %-29s %s", path, origin)
		return nil
	})
}

// showSetting prints a line that must be in the dashboard's rendered settings.
func (d *demo) showSetting(line string) {
	if d.err != nil {
		return
	}
	settings, err := os.ReadFile(d.root() + settingsFile)
	if d.err = err; err == nil && !strings.Contains(string(settings), line) {
		d.err = fmt.Errorf("%s lacks the line %s", settingsFile, line)
	}
	d.say("Rendered in $ROOT%s:\n  %s", settingsFile, line)
}

// visit has every visitor try port 80. Only the welcome ones may get in.
func (d *demo) visit(welcome ...string) {
	if d.err != nil {
		return
	}
	visitors := []string{insiderV4, insiderV6, outsiderV4, outsiderV6}
	got, errs := make([]bool, len(visitors)), make([]error, len(visitors))
	var group sync.WaitGroup
	for i, visitor := range visitors {
		group.Go(func() { got[i], errs[i] = d.admits(visitor) })
	}
	group.Wait()
	d.err = errors.Join(errs...)

	heading, outcome := "Connecting to port 80:", map[bool]string{true: "let in", false: "kept out"}
	if d.network == nil {
		heading, outcome = "With the firewall on, at port 80:", map[bool]string{true: "would be let in", false: "would be kept out"}
	}
	d.say("%s", heading)
	for i, visitor := range visitors {
		d.say("  from %-12s %s", visitor, outcome[got[i]])
		if d.err == nil && got[i] != slices.Contains(welcome, visitor) {
			d.err = fmt.Errorf("that is the wrong outcome for %s", visitor)
		}
	}
}

func (d *demo) admits(visitor string) (bool, error) {
	if d.network != nil {
		result := d.network.connect(netip.MustParseAddr(visitor))
		if result != wire.Open && result != wire.Drop {
			return false, fmt.Errorf("connecting from %s: %s", visitor, result)
		}
		return result == wire.Open, nil
	}
	var answer struct{ Verdict string }
	output, _ := d.command("firewall", "explain", "--from", visitor, "80/tcp", "--format", "json").Output()
	if err := json.Unmarshal(output, &answer); err != nil {
		return false, fmt.Errorf("\"firewall explain\" gave no verdict for %s: %w", visitor, err)
	}
	return answer.Verdict != "closed" && answer.Verdict != "deny", nil
}
