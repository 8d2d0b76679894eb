package probe_test

import (
	"fmt"
	"slices"
	"testing"

	"portcullis/overrides/probe"
)

// A project's version is found under each name that an installer gives its metadata, and no other project's is taken for it.
func FuzzInstalledVersionComesBack(f *testing.F) {
	f.Add(uint16(4), uint16(0), uint16(12))
	f.Fuzz(func(t *testing.T, major, minor, patch uint16) {
		for _, form := range []string{
			"oslo.policy-%s.egg-info", "oslo_policy-%s.dist-info", "Oslo.Policy-%s-py3.11.egg-info", "oslo_policy-%s.dev7.dist-info",
		} {
			name := fmt.Sprintf(form, fmt.Sprintf("%d.%d.%d", major, minor, patch))
			got := probe.Packages{"oslo_policy", "oslo.policy_opa-9.egg-info", "oslo-9.dist-info", name}.Distribution("oslo.policy")
			if got.Metadata != probe.PackagesDir+"/"+name || !slices.Equal(got.Version, []int{int(major), int(minor), int(patch)}) {
				t.Errorf("%s reads as %+v", name, got)
			}
		}
	})
}
