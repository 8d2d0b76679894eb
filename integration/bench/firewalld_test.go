//go:build integration

package bench_test

import (
	"fmt"
	"strings"

	"portcullis/integration/lab"
	"portcullis/unitstate/diag"
)

// firewalldAllows times loading allows that each have a port of their own, and a
// source of their own in each family. So each is two of firewalld's rich rules.
func firewalldAllows(b *bench) {
	h := b.unitHost(lab.Firewalld)
	most := size(250, 60)
	h.serve(firstPort, firstPort+2*(most-1))
	loading := func(n int) *side {
		var rules strings.Builder
		for i, port := range apart(firstPort, n) {
			fmt.Fprintf(&rules, "- {action: allow, source: [10.7.%d.1, \"fd07:%[1]d::1\"], protocol: tcp, port: %d}\n", i, port)
		}
		file := fmt.Sprintf("/root/%d.yaml", n)
		h.WriteFile(file, "default: deny\nrules:\n"+rules.String(), 0o644)
		return &side{name: fmt.Sprintf("loading %s on firewalld", diag.Count(n, "allow")), round: func(_ int, timed timer) {
			h.run("portcullis firewall load host.yaml")
			timed(h.stopwatch, "portcullis firewall load "+file)
			last := tcp(firstPort + 2*(n-1))
			h.Expect(map[string]lab.Result{
				fmt.Sprintf("10.7.%d.1 %s", n-1, last): lab.Open, fmt.Sprintf("fd07:%d::1 %s", n-1, last): lab.Open, "10.1.1.1 " + last: lab.Drop,
			})
		}}
	}
	one, many := loading(1), loading(most)
	race(size(5, 0), one, many)
	b.compare(many, one, atMost(10))
}
