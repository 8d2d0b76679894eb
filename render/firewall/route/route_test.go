package route

import (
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
