//go:build integration

package bench_test

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/integration/lab"
)

// staffPolicy gives ten rules to everyone who has one of n roles.
func staffPolicy(n int) string {
	var roles, teams []string
	for i := range n {
		roles = append(roles, fmt.Sprint("role:r", i))
	}
	var text strings.Builder
	// One rule cannot hold them all.
	for team := range slices.Chunk(roles, 1000) {
		fmt.Fprintf(&text, "team%d: %s\n", len(teams), strings.Join(team, " or "))
		teams = append(teams, fmt.Sprint("rule:team", len(teams)))
	}
	fmt.Fprintf(&text, "staff: %s\n", strings.Join(teams, " or "))
	for action := range strings.FieldsSeq("create delete reboot rebuild resize show start stop update index") {
		fmt.Fprintf(&text, "os_compute_api:servers:%s: rule:staff\n", action)
	}
	return text.String()
}

// manyRoles times diff and matrix on Debian's Horizon as the roles grow tenfold, twice.
func manyRoles(b *bench) {
	h := b.host(lab.Options{})
	const flags = " --defaults /etc/openstack-dashboard/policy --format json"
	for _, command := range []string{"diff", "matrix --changed --rule os_* --with"} {
		var sides []*side
		least := size(100, 2)
		for n := least; n <= 100*least; n *= 10 {
			folder := fmt.Sprint("/root/roles", n)
			h.WriteFile(folder+"/compute/staff.yaml", staffPolicy(n), 0o644)
			line := "portcullis overrides " + command + " " + folder + flags
			if got := h.Run(strings.Fields(line)...); !strings.Contains(got, fmt.Sprintf(`"r%d"`, n-1)) {
				b.Fatalf("%s left out a role", line)
			}
			name := fmt.Sprintf("overrides %s with %d roles", strings.Fields(command)[0], n)
			sides = append(sides, &side{name: name, round: func(_ int, timed timer) { timed(h.stopwatch, line) }})
		}
		race(size(11, 0), sides...)
		b.compare(sides[1], sides[0], atMost(10))
		b.compare(sides[2], sides[1], atMost(10))
	}
}
