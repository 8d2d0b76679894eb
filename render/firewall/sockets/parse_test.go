package sockets

import (
	"fmt"
	"maps"
	"testing"
)

// No part of a note, as a killed write leaves it, may say anything that the whole does not.
func FuzzMemo(f *testing.F) {
	const boot = "boot\n"
	f.Add("7 true\n81 false\n", uint(12))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		known := parseMemo(boot+text, boot)
		written := formatMemo(known, boot)
		if again := parseMemo(written, boot); !maps.Equal(again, known) {
			t.Errorf("%v reads back as %v", known, again)
		}
		for inode, isSSH := range parseMemo(written[:cut%uint(len(written))], boot) {
			if want, ok := known[inode]; !ok || isSSH != want {
				t.Errorf("a part of %q says %d is %t", written, inode, isSSH)
			}
		}
	})
}

func FuzzSSHConnection(f *testing.F) {
	f.Add("fe80::1%eth0 50000 ::ffff:10.0.0.1 22")
	f.Fuzz(func(t *testing.T, text string) {
		c, ok := parseSSHConnection(text)
		if !ok {
			return
		}
		again, _ := parseSSHConnection(fmt.Sprintln(c.Remote.Addr(), c.Remote.Port(), c.Local.Addr(), c.Local.Port()))
		if again != c || c.Remote.Addr().Zone() != "" || c.Remote.Addr().Is4In6() {
			t.Errorf("%q gives %v, which reads as %v", text, c, again)
		}
	})
}
