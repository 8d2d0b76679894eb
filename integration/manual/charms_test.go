//go:build integration

package manual_test

import (
	"testing"

	"portcullis/integration/lab"
)

func TestHowToTryACharm(t *testing.T) {
	t.Parallel()
	followPage(t, lab.NewHost(t, lab.Options{}), "how-to/charms.md", func(string) {})
}
