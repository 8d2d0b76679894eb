//go:build integration

package packets_test

import (
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

func TestRemoteUnitsReachTheirEndpointOnTheWire(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(_ *testing.T, h backend.Host) {
		h.Serve("5000/tcp", "5001/tcp", "5002/tcp")
		h.WriteFile("/root/dash/metadata.yaml", "{name: dash, requires: {identity: keystone}, provides: {web: http}}", 0o644)
		h.Enable()
		h.Sh(`portcullis deploy ./dash
			portcullis run --unit dash/0 'open-port 5000 --endpoints identity; open-port 5001 --endpoints web; open-port 5002'
			echo 'related-units: {k/0: {data: {ingress-address: 10.1.1.1}}, k/1: {data: {egress-subnets: "fd02::1/128"}}}' |
				portcullis integrate dash:identity --remote -`)
		h.Expect(map[string]lab.Result{
			"10.1.1.1 5000/tcp": lab.Open, "fd02::1 5000/tcp": lab.Open, "10.1.1.1 5002/tcp": lab.Open,
			"10.1.1.1 5001/tcp": lab.Drop, "10.1.1.2 5000/tcp": lab.Drop,
		})
		h.Sh(`echo 'related-units: {k/0: {data: {ingress-address: 10.1.1.2}}}' | portcullis integrate dash:identity --remote -`)
		h.Expect(map[string]lab.Result{"10.1.1.1 5000/tcp": lab.Drop, "fd02::1 5000/tcp": lab.Drop, "10.1.1.2 5000/tcp": lab.Open})
		h.Sh("portcullis remove-relation dash k")
		h.Expect(map[string]lab.Result{"10.1.1.2 5000/tcp": lab.Drop})
		h.ExpectInSync()
	})
}
