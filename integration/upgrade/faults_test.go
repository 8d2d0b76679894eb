//go:build integration

package upgrade_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
)

// A conversion is a host on which the first commit of this release can be made again and again.
type conversion struct {
	*fault.Host
	// calls are those of a commit that met no fault.
	calls []lab.Call
	// formats are those that faults have left.
	formats map[string]bool
}

func firstCommit() []string { return strings.Fields("env " + openAnother) }

func newConversion(t *testing.T, release string) *conversion {
	c := &conversion{Host: fault.Observe(t, oldHost(t, release, lab.Options{})), formats: map[string]bool{}}
	c.Sh("cp -a " + stateDir + " before\n" + fault.SmallDisk(stateDir, 4))
	install(c.Machine, "new")
	c.Must(c.Intercept(func(call lab.Call) { c.calls = append(c.calls, call) }, firstCommit()...).Err())
	t.Cleanup(func() {
		if !t.Failed() && len(c.formats) != 2 {
			t.Errorf("the faults left only these formats: %v", c.formats)
		}
	})
	return c
}

// reset puts the last release's state back.
func (c *conversion) reset() {
	c.Sh("find " + stateDir + " -mindepth 1 -delete; cp -a before/. " + stateDir)
}

// check requires the state to be whole in one format or the other, and the same
// command then to finish the work. It reports whether the state had been converted.
func (c *conversion) check(story string) (converted bool) {
	c.T.Helper()
	format := c.Sh("head -c 11 " + stateDir + "/state.json")
	c.formats[format] = true
	whole := "cmp before/state.json " + stateDir + "/state.json; ./old status"
	if converted = format == `{"format":2`; converted {
		whole = "cmp before/state.json " + stateDir + "/state.format-1.json; JUJU_UNIT_NAME=web/0 portcullis opened-ports | grep 82"
	}
	if out := c.TrySh(whole + "; " + openAnother + `; portcullis sync; test "$(JUJU_UNIT_NAME=web/0 portcullis state-get k | wc -c)" = 5001
		test -z "$(find ` + stateDir + ` -name '.*')"`); out.Code != 0 {
		c.T.Fatalf("%s: %v", story, out)
	}
	return converted
}

func killedAtEachStep(t *testing.T, release string) {
	c := newConversion(t, release)
	for step, call := range c.calls {
		// The steps outside the state folder are those of any other commit.
		if strings.HasPrefix(call.Path, stateDir) && !strings.Contains(call.Path, "/locks") {
			c.reset()
			_, at := fault.Kill(c.Machine, step, 0, firstCommit()...)
			c.check("killed at " + at.String())
		}
	}
	c.Expect(verdicts())
}

func onABadDisk(t *testing.T, release string) {
	c := newConversion(t, release)
	for _, disk := range fault.Disks() {
		for _, write := range disk.Writes(c.calls) {
			c.reset()
			out, _ := disk.Spoil(c.Host, write, firstCommit()...)
			story := "on a disk that is " + disk.Name + " from " + write.Name
			// The last release's state can be read with no room to convert it.
			c.Sh("portcullis status; JUJU_UNIT_NAME=web/0 portcullis state-get k; " + fault.RepairDisks)
			converted := c.check(story)
			if said := out.Code == 0 || strings.Contains(out.Stderr, "the change is stored"); said != converted || out.Code != 0 && !strings.Contains(out.Stderr, disk.Advice) {
				t.Errorf("%s: want an error that says %q, and whether the change is stored (%t): %v", story, disk.Advice, converted, out)
			}
		}
	}
	c.Expect(verdicts())
}
