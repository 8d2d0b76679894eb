package lab

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience is how long anything in a lab may take. It only bounds a failure,
// and is generous so that a busy machine does not cause one.
const Patience = 3 * time.Minute

// What is slow to make is made once for each test binary.
var (
	checkout = sync.OnceValues(findCheckout)
	image    = sync.OnceValues(buildImage)
	binary   = sync.OnceValues(buildBinary)
)

// Checkout returns the absolute path of a file in the source tree.
func Checkout(t testing.TB, path ...string) string {
	t.Helper()
	top, err := checkout()
	check(t, err)
	return filepath.Join(append([]string{top}, path...)...)
}

// Binary returns the path of the program under test: the one that
// PORTCULLIS_BINARY names, or else the result of "make build".
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	check(t, err)
	return path
}

// Skip skips a test that this machine cannot run, except under CI=true, where it fails it.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI skips nothing, but %s", why)
	}
	t.Skip(why)
}

// NeedRoot calls Skip for any other user.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "this test needs root")
	}
}

// Eventually calls try until it returns nil. If Patience runs out first, the
// test fails with the last error.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	pause := 10 * time.Millisecond
	for start := time.Now(); ; pause = min(2*pause, 200*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Since(start) > Patience {
			t.Fatalf("still after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// HasAll fails the test for each phrase that is not in a text. What names the text.
func HasAll(t testing.TB, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s has no %q:\n%s", what, phrase, text)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func findCheckout() (string, error) {
	module, err := local("go", "env", "GOMOD")
	if err != nil {
		return "", err
	}
	top := filepath.Dir(module)
	// "go test" repeats a cached result unless the test looked at something that
	// has changed since, and does not see what make and the scripts read.
	return top, filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && path != top && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return nil
	})
}

func buildImage() (string, error) {
	top, err := checkout()
	if err != nil {
		return "", err
	}
	return local(filepath.Join(top, "integration/lab/image.sh"))
}

func buildBinary() (string, error) {
	if path := os.Getenv("PORTCULLIS_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	top, err := checkout()
	if err != nil {
		return "", err
	}
	// The tests of several packages may ask at once.
	_, err = local("flock", filepath.Join(top, "Makefile"), "make", "-C", top, "build")
	return filepath.Join(top, "bin/portcullis"), err
}

// local runs a program on the real machine, and returns its trimmed output.
func local(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
