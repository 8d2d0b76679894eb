package sockets

import (
	"fmt"
	"maps"
	"testing"
)

// A cache that a killed write has cut short must not give a wrong answer.
func FuzzCache(f *testing.F) {
	const boot = "boot\n"
	f.Add("7 true\n81 false\n", uint(12))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		known := parseCache(boot+text, boot)
		written := formatCache(known, boot)
		if again := parseCache(written, boot); !maps.Equal(again, known) {
			t.Errorf("%v reads back as %v", known, again)
		}
		for inode, isSSH := range parseCache(written[:cut%uint(len(written))], boot) {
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
