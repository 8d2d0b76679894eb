package ufw

import "testing"

func TestMarkAvoidsWhatIPTablesUses(t *testing.T) {
	for listing, want := range map[string]uint32{
		"":                                           0x1000,
		"-A x " + acceptRule(0x1000):                 0x1000,
		"-A x -m mark --mark 0xca6c -j ACCEPT":       0x1000,
		"-A x -m mark ! --mark 0x1000 -j DROP":       0x2000,
		"-A x -j MARK --set-xmark 0x0/0xf000":        0x1,
		"-A x -j MARK --set-xmark 0x3003/0xffffffff": 0x4,
		"-A x -j CONNMARK --restore-mark --nfmask 0xffff --ctmask 0xffff":  0x10000,
		"-A x -j CONNMARK --save-mark --nfmask 0xffffffff --ctmask 0xffff": 0x1000,
		"-A x -p tcp --dport 4096 -j ACCEPT":                               0x1000,
	} {
		if got := FreeMark(marksInListing(listing)); got != want {
			t.Errorf("%q: got %#x; want %#x", listing, got, want)
		}
	}
	if got := FreeMark(0xffffffff); got != DefaultMark {
		t.Errorf("with every bit taken: got %#x", got)
	}
}
