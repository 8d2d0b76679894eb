//go:build integration

package lab_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"portcullis/integration/lab"
)

func TestProbesTellEveryOutcomeApart(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Bare: true})
	guest := host.Behind()
	for _, m := range []*lab.Machine{host, host.Client, guest} {
		m.Serve("80/tcp", "80/udp")
	}
	conn := host.Client.Connect("10.2.0.1", host.IPv4, 80)
	if !lab.Echoes(conn) {
		t.Error("a new connection does not echo")
	}
	host.Feed(`table inet t {
		chain bad {
			ip saddr 10.2.0.1 drop; ip6 saddr fd02::1 drop; ip daddr 10.2.0.1 drop; ip6 daddr fd02::1 drop
			ip saddr 10.3.0.1 reject with icmpx admin-prohibited; ip6 saddr fd03::1 reject with icmpx admin-prohibited
		}
		chain i { type filter hook input priority 0; jump bad; }
		chain o { type filter hook output priority 0; jump bad; }
		chain f { type filter hook forward priority 0; jump bad; }
	}`, "nft", "-f", "-")

	want := map[string]lab.Result{}
	for from, result := range map[string]lab.Result{
		"10.1.0.1": lab.Open, "fd01::1": lab.Open,
		"10.2.0.1": lab.Drop, "fd02::1": lab.Drop,
		"10.3.0.1": lab.Reject, "fd03::1": lab.Reject,
	} {
		for _, service := range []string{"80/tcp", "80/udp", "icmp"} {
			want[from+" "+service] = result
			if got := host.Outbound(from, service); result != lab.Reject && got != result {
				t.Errorf("to %s %s: %s, want %s", from, service, got, result)
			}
		}
	}
	guest.Expect(want)
	for _, key := range []string{"10.1.0.1 81/tcp", "10.1.0.1 81/udp", "fd01::1 81/tcp", "fd01::1 81/udp"} {
		want[key] = lab.Refused
	}
	host.Expect(want)
	if lab.Echoes(conn) {
		t.Error("a connection echoes through a drop")
	}

	stop := host.Watch(func() lab.Result { return host.Inbound("10.2.0.1", "80/tcp") })
	lab.Echoes(conn)
	if counts := stop(); len(counts) != 1 || counts[lab.Drop] < 2 {
		t.Errorf("the watcher saw %v, want only drops", counts)
	}
}

func TestEachFirewallRunsBesideSSH(t *testing.T) {
	t.Parallel()
	network := lab.New(t)
	for firewall, shut := range map[lab.Firewall]lab.Result{lab.NFTables: lab.Open, lab.UFW: lab.Drop, lab.Firewalld: lab.Reject} {
		host := network.Host(lab.Options{Firewall: firewall, SSH: true, Bare: true})
		host.Serve("80/tcp")
		host.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": shut, "2001:db8::7 80/tcp": shut})
		if firewall == lab.UFW {
			host.Run("ufw", "allow", "22/tcp")
		}
		if got := network.Client.Run("ssh", "ops@"+host.Name, "sudo id -u; hostname"); got != "0\n"+host.Name+"\n" {
			t.Errorf("%s: over SSH got %q", firewall, got)
		}
	}
}

func TestRebootKeepsFilesAndLosesRules(t *testing.T) {
	t.Parallel()
	for firewall, shut := range map[lab.Firewall]lab.Result{lab.NFTables: lab.Open, lab.UFW: lab.Drop, lab.Firewalld: lab.Reject} {
		t.Run(string(firewall), func(t *testing.T) {
			t.Parallel()
			host := lab.NewHost(t, lab.Options{Firewall: firewall, Systemd: true, Bare: true})
			host.Serve("80/tcp")
			host.Sh("touch /etc/kept /run/lost; nft add table inet lost")
			sleeper := host.Start("sleep", "1000")
			if firewall == lab.UFW {
				host.Crash()
			} else {
				host.Reboot()
			}
			host.Run("systemctl", "is-active", string(firewall))
			if !host.Exists("/etc/kept") || host.Exists("/run/lost") || strings.Contains(host.Run("nft", "list", "tables"), "lost") {
				t.Error("the reboot kept or lost the wrong things")
			}
			if out := sleeper.Wait(); out.Code != -1 {
				t.Errorf("a process from before the reboot: %v", out)
			}
			host.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": shut, "2001:db8::7 80/tcp": shut})
		})
	}
}

func TestHorizonGivesVerdictsByRole(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Horizon: true, Bare: true})
	host.ServeHorizon()
	for role, from := range map[string]string{"member": "10.1.1.1", "admin": "2001:db8::7"} {
		browser := host.Browser(from, 80)
		if err := browser.Login(role); err != nil {
			t.Fatal(err, host.ReadFile("/var/log/apache2/error.log"))
		}
		if got, err := browser.Allowed("identity", "identity:list_users"); err != nil || got != (role == "admin") {
			t.Errorf("%s may list users: %v, %v", role, got, err)
		}
	}
}

func TestAKilledTestLeavesNothing(t *testing.T) {
	if os.Getenv("LAB_VICTIM") != "" {
		host := lab.NewHost(t, lab.Options{Systemd: true, Bare: true, Disk: true})
		fmt.Println(host.PID())
		host.Run("sleep", "1000")
	}
	t.Parallel()
	lab.New(t)
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "LAB_VICTIM=1")
	victim.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := victim.StdoutPipe()
	if err != nil || victim.Start() != nil {
		t.Fatal("cannot start the victim", err)
	}
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(stdout), &pid); err != nil {
		t.Fatal(err)
	}
	mounts, err := os.ReadFile(fmt.Sprintf("/proc/%d/mounts", pid))
	_, scratch, found := strings.Cut(string(mounts), "upperdir=")
	scratch, _, _ = strings.Cut(scratch, "/upper,")
	if _, statErr := os.Stat(scratch); !found || statErr != nil {
		t.Errorf("no scratch folder in %s (%v)", mounts, err)
	}
	if err := syscall.Kill(-victim.Process.Pid, syscall.SIGKILL); err != nil || victim.Wait() == nil {
		t.Fatal("cannot kill the victim", err)
	}
	lab.Eventually(t, func() error {
		for _, path := range []string{fmt.Sprint("/proc/", pid), scratch} {
			if _, err := os.Stat(path); err == nil {
				return fmt.Errorf("%s is still there", path)
			}
		}
		return nil
	})
}

// "go test" logs the files that a test opens, and writes the log out now and then,
// which may be from the thread that is starting a command under the filter.
func TestInterceptOutlastsTheTestsOwnWrites(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Bare: true})
	for range 300 {
		if out := host.Intercept(func(call lab.Call) { t.Errorf("portcullis did not run, and yet: %v", call) }, "true"); out.Code != 0 {
			t.Fatal(out)
		}
	}
}
