package policycheck

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"portcullis/unitstate/disk"
)

// A name server is found once, unless it is this machine, and a comment names none.
func FuzzResolverComesBack(f *testing.F) {
	top := f.TempDir()
	root, err := disk.NewRoot(top)
	if err != nil || os.Mkdir(top+"/etc", 0o700) != nil {
		f.Fatal("cannot make the root", err)
	}
	f.Add([]byte{192, 0, 2, 53}, "nameserver 192.0.2.9")
	f.Add([]byte{127, 0, 0, 53}, "")
	f.Fuzz(func(t *testing.T, raw []byte, comment string) {
		address, ok := netip.AddrFromSlice(raw)
		if !ok || strings.Contains(comment, "\n") {
			return
		}
		text := fmt.Appendf(nil, "# %s\n;%[1]s\nnameserver\nnameserver\t%[2]s # %[1]s\nnameserver %[2]s", comment, address)
		if err := os.WriteFile(top+"/etc/resolv.conf", text, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, want := resolvers(root), slices.DeleteFunc([]netip.Addr{address}, netip.Addr.IsLoopback); !slices.Equal(got, want) {
			t.Errorf("%q reads as %v", text, got)
		}
	})
}
