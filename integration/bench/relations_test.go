//go:build integration

package bench_test

import (
	"fmt"
	"strings"
	"time"

	"portcullis/integration/lab"
)

// relatedHost returns a host with two applications of n units, app and db, that
// are not yet related. Each hook adds a line to /root/hooks, and writes data as a relation is created.
func (b *bench) relatedHost(n int) host {
	h := b.host(lab.Options{})
	for name, endpoint := range map[string]string{"app": "requires", "db": "provides"} {
		h.WriteFile("/root/"+name+"/metadata.yaml", fmt.Sprintf("name: %s\n%s: {db: sql}\n", name, endpoint), 0o644)
		h.WriteFile("/root/"+name+"/dispatch", `#!/bin/sh
echo >>/root/hooks
[ $JUJU_HOOK_NAME != db-relation-created ] || relation-set host=$JUJU_UNIT_NAME.example.com port=3306
`, 0o755)
		h.Run("portcullis", "deploy", "./"+name, "-n", fmt.Sprint(n), "--no-hooks")
	}
	return h
}

// settleRelations times integrate for each hook that it runs, and relation-get in a hook.
func settleRelations(b *bench) {
	var hosts []host
	var sides []*side
	sizes := []int{size(20, 3), 2}
	hooksOf := func(n int) int { return 2 * n * (1 + 2*n) } // each unit: created, then joined and changed for each remote one
	for _, n := range sizes {
		h := b.relatedHost(n)
		hosts = append(hosts, h)
		sides = append(sides, &side{name: fmt.Sprintf("integrate, for each of %d hooks of %d+%[2]d units", hooksOf(n), n), round: func(round int, timed timer) {
			if round > 0 {
				h.Run("portcullis", "remove-relation", "app", "db")
			}
			h.WriteFile("/root/hooks", "", 0o644)
			timed(h.stopwatch, "portcullis integrate app db")
			if got := strings.Count(h.ReadFile("/root/hooks"), "\n"); got != hooksOf(n) {
				b.Fatalf("%d hooks ran, want %d", got, hooksOf(n))
			}
		}})
	}
	race(size(3, 1), sides...)
	for i, s := range sides {
		for round := range s.times {
			s.times[round] /= time.Duration(hooksOf(sizes[i]))
		}
	}
	b.compare(sides[0], sides[1], atMost(2))

	get := "relation-get -r " + strings.TrimSpace(hosts[0].Run("portcullis", "run", "--unit", "app/0", "relation-ids db")) + " host db/1"
	if got := strings.TrimSpace(hosts[0].Run("portcullis", "run", "--unit", "app/0", get)); got != "db/1.example.com" {
		b.Fatalf("%s prints %q", get, got)
	}
	hook := b.startInHook(hosts[0])
	ours := &side{name: fmt.Sprintf("relation-get in a hook, %d+%[1]d units", sizes[0]), round: func(_ int, timed timer) { timed(hook, get) }}
	peer := &side{name: "opened-ports in the same hook", round: func(_ int, timed timer) { timed(hook, "opened-ports") }}
	race(size(501, 1), ours, peer)
	b.compare(ours, peer, atMost(1.1))
}
