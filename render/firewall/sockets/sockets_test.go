package sockets

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func listen(t testing.TB, address string) (*net.TCPListener, netip.AddrPort) {
	t.Helper()
	l, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l, netip.MustParseAddrPort(l.Addr().String())
}

// hold hands l to an idle process with the given name and title.
func hold(t testing.TB, l *net.TCPListener, name, title string) {
	t.Helper()
	file, err := l.File()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	program := filepath.Join(t.TempDir(), name)
	if err := os.Symlink("/bin/sh", program); err != nil {
		t.Fatal(err)
	}
	cmd := &exec.Cmd{Path: program, Args: []string{title, "-c", "echo; read line"}, ExtraFiles: []*os.File{file}}
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stdin.Close(); _ = cmd.Wait() })
	if _, err := io.ReadFull(stdout, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
}

func TestListenersNameTheirProcess(t *testing.T) {
	_, tcp := listen(t, "127.0.0.1:0")
	udp, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = udp.Close() }()

	got, err := Listeners()
	if err != nil {
		t.Fatal(err)
	}
	self := process(os.Getpid())
	for protocol, address := range map[string]netip.AddrPort{"tcp": tcp, "udp": netip.MustParseAddrPort(udp.LocalAddr().String())} {
		want := Listener{protocol, address, self.name(), int(self)}
		if !slices.Contains(got, want) || want.Public() {
			t.Errorf("no private listener %v in %v", want, got)
		}
	}
}

func TestProcAgreesWithSockDiag(t *testing.T) {
	_, address := listen(t, "127.0.0.1:0")
	client, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	for st, local := range map[state]string{stateListen: address.String(), stateEstablished: client.LocalAddr().String()} {
		find := func(read func(uint8, state) ([]socket, error)) socket {
			all, err := read(unix.IPPROTO_TCP, st)
			i := slices.IndexFunc(all, func(s socket) bool { return s.Local.String() == local })
			if i < 0 {
				t.Fatalf("no socket at %s in state %d (error: %v)", local, st, err)
			}
			return all[i]
		}
		if diag, proc := find(listFromDiag), find(listFromProc); diag != proc || diag.inode == 0 {
			t.Errorf("sock_diag has %v, /proc has %v", diag, proc)
		}
	}
}

func TestInboundKeepsOnlyOtherHostsCallingIn(t *testing.T) {
	sock := func(local, remote string) socket {
		return socket{Connection: Connection{netip.MustParseAddrPort(local), netip.MustParseAddrPort(remote)}}
	}
	listening := []socket{sock("[::]:80", "[::]:0"), sock("10.0.0.1:81", "0.0.0.0:0")}
	peers := []socket{sock("10.0.0.1:80", "10.0.0.2:999"), sock("[fd00::1]:80", "[fd00::2]:999"), sock("10.0.0.1:81", "10.0.0.2:998")}
	others := []socket{
		sock("10.0.0.1:40000", "10.0.0.2:80"), // outbound
		sock("10.0.1.1:81", "10.0.0.2:80"),    // outbound, from a port that listens on another address
		sock("127.0.0.1:80", "127.0.0.1:999"),
		sock("10.0.0.1:80", "10.0.1.1:999"), sock("10.0.1.1:999", "10.0.0.1:80"), // between two of our addresses
	}
	got := inbound(boundAddresses(listening), slices.Concat(others, peers))
	if len(got) != len(peers) || slices.ContainsFunc(peers, func(s socket) bool { return !got[s.Connection] }) {
		t.Errorf("inbound = %v, want %v", got, peers)
	}
}

func TestSSHPortsFollowRunningServers(t *testing.T) {
	for _, tc := range []struct {
		name, title string
		want        bool
	}{
		{"sshd", "sshd: /usr/sbin/sshd -D [listener] 0 of 10-100 startups", true},
		{"sshd", "/usr/sbin/sshd", true},
		{"dropbear", "dropbear", true},
		{"sshd", "sshd: root@pts/0", false},
		{"sshd-session", "sshd-session: root", false},
		{"apache2", "apache2", false},
	} {
		l, address := listen(t, "0.0.0.0:0")
		hold(t, l, tc.name, tc.title)
		got, err := rootWith(t, nil).Ports()
		if err != nil || !slices.Contains(got, 22) || slices.Contains(got, address.Port()) != tc.want {
			t.Errorf("with %q on port %d: ports = %v, %v", tc.title, address.Port(), got, err)
		}
	}
}

func TestCacheAnswersOnlyForSocketsOfThisBoot(t *testing.T) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		t.Fatal(err)
	}
	// No process holds these, so a search calls neither an SSH server's.
	cached, fresh := socket{inode: 1 << 40}, socket{inode: 1 << 41}
	cache := formatCache(map[uint64]bool{cached.inode: true}, string(boot))
	for name, tc := range map[string]struct {
		cache     string
		listeners []socket
		believed  bool
	}{
		"current":      {cache, []socket{cached}, true},
		"new listener": {cache, []socket{cached, fresh}, false},
		"earlier boot": {"x" + cache, []socket{cached}, false},
		"cut short":    {cache[:len(cache)-1], []socket{cached}, false},
	} {
		server := rootWith(t, map[string]string{"cache": tc.cache})
		server.Cache = filepath.Join(server.Root.Dir(), "cache")
		if got := server.identify(tc.listeners)[cached.inode]; got != tc.believed {
			t.Errorf("%s: believed = %t", name, got)
		}
	}
}

func TestParseSSHConnection(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.2 999 10.0.0.1 22":         "{10.0.0.1:22 10.0.0.2:999}",
		"fe80::2%eth0 999 fe80::1%eth0 22": "{[fe80::1]:22 [fe80::2]:999}",
		"UNKNOWN 65535 UNKNOWN 65535":      "",
		"":                                 "",
	} {
		if got, ok := parseSSHConnection(text); ok != (want != "") || (ok && fmt.Sprint(got) != want) {
			t.Errorf("parseSSHConnection(%q) = %v, %t", text, got, ok)
		}
	}
}

// BenchmarkSSHPorts runs on a host with 2,000 more processes and 4,000 more sockets.
func BenchmarkSSHPorts(b *testing.B) {
	for range 20 {
		l, address := listen(b, "0.0.0.0:0")
		for range 100 {
			hold(b, l, "worker", "worker")
			c, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(address.Port())})
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(func() { _ = c.Close() })
		}
	}
	for _, cached := range []bool{false, true} {
		server := rootWith(b, map[string]string{"etc/ssh/sshd_config": "Include sshd_config.d/*.conf\nPort 2222\n"})
		if cached {
			server.Cache = filepath.Join(b.TempDir(), "cache")
		}
		b.Run(fmt.Sprint("cached=", cached), func(b *testing.B) {
			for b.Loop() {
				if _, err := server.Ports(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestTrackingIsNearlyFullAtFourFifths(t *testing.T) {
	for tracking, want := range map[Tracking]bool{{}: false, {5, 0}: false, {79, 100}: false, {80, 100}: true, {120, 100}: true} {
		if tracking.NearlyFull() != want {
			t.Errorf("%+v: want %t", tracking, want)
		}
	}
}
