//go:build integration

package horizon_test

import (
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/mainjob"
)

func TestMainJob(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Horizon: true})
	mainjob.Deploy(t, host)
	mainjob.Check(t, host)
	mainjob.Close(t, host)
}
