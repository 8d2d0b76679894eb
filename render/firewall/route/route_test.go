package route

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestDefaultRouteIsTheCheapest(t *testing.T) {
	const table = `Iface	Destination	Gateway 	Flags	RefCnt	Use	Metric	Mask		MTU	Window	IRTT
tun0	00000000	0100080A	0003	0	0	0	00000080	0	0	0
wlan0	00000000	0101A8C0	0003	0	0	600	00000000	0	0	0
eth0	00000000	0100000A	0003	0	0	100	00000000	0	0	0
eth1	0000000A	00000000	0001	0	0	0	00FFFFFF	0	0	0
`
	if got := defaultInterface(table); got != "eth0" {
		t.Errorf("got %q, want eth0", got)
	}
}

func TestLoopbackIsDeliveredAndNoBridge(t *testing.T) {
	own := netip.MustParseAddr("127.0.0.1")
	for _, from := range []netip.Addr{{}, own} {
		if got, err := To(own, from); err != nil || got != (Route{Interface: "lo", Delivered: true}) {
			t.Errorf("from %s: got %+v, %v", from, got, err)
		}
	}
	if IsBridge("lo") || IsBridge("") {
		t.Error("got a bridge")
	}
}

// The kernel's table gives the first of the cheapest default routes. Each byte is a route's metric, and an odd one is no default.
func FuzzDefaultRoute(f *testing.F) {
	f.Add([]byte{100, 1, 20, 20})
	f.Fuzz(func(t *testing.T, metrics []byte) {
		table := []byte("Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n")
		want, lowest := "", 256
		for i, metric := range metrics {
			mask := "00000080" // as a VPN's 0.0.0.0/1
			if metric%2 == 0 {
				if mask = "00000000"; int(metric) < lowest {
					want, lowest = fmt.Sprint("eth", i), int(metric)
				}
			}
			table = fmt.Appendf(table, "eth%d\t00000000\t0100000A\t0003\t0\t0\t%d\t%s\t0\t0\t0\n", i, metric, mask)
		}
		if got := defaultInterface(string(table)); got != want {
			t.Errorf("got %q, want %q, from:\n%s", got, want, table)
		}
	})
}
