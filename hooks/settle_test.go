package hooks_test

import (
	"fmt"
	"testing"

	"portcullis/integration/scratch"
	"portcullis/tools/host"
)

// BenchmarkSettle reports the cost of each relation hook, with the process of one that does nothing.
func BenchmarkSettle(b *testing.B) {
	for _, units := range []int{2, 20} {
		b.Run(fmt.Sprint(units, "+", units), func(b *testing.B) {
			h := scratch.New(b, host.Options{})
			for _, metadata := range []string{"{name: app, requires: {db: sql}}", "{name: db, provides: {db: sql}}"} {
				h.Must(h.Deploy(units, map[string]string{"metadata.yaml": metadata, "dispatch": "#!/bin/sh\n"}))
			}
			for b.Loop() {
				h.Must(h.Lifecycle.Integrate(b.Context(), "app", "db"))
				h.Must(h.Lifecycle.RemoveRelation(b.Context(), []string{"app", "db"}))
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*2*units*(2+3*units)), "ms/hook")
		})
	}
}
