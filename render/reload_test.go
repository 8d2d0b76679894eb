package render

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

func TestEachServiceIsReloadedOnce(t *testing.T) {
	m := newMachine(t)
	extra := File{Path: "/etc/web/extra", Mode: 0o644, Services: []string{"web", "cache"}}
	m.ok("restart cache, reload web", set(conf("web", "1"), tree("a=1")), set(conf("cache", "1"), extra))
}

func TestATreeReloadsOnlyForWhatIsNotLive(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(tree("defaults=1", "live/a=1")))
	m.ok("", set(tree("defaults=1", "live/a=2", "live/b=1")))
	m.ok("", set(tree("defaults=1")))
	m.ok("reload web", set(tree("defaults=2")))
}

func TestATreeOutlastsTheReloadThatStopsUsingIt(t *testing.T) {
	m := newMachine(t)
	before := m.listing("/etc", false)
	m.ok("reload web", set(tree("a=1"), conf("web", "uses the tree")))
	m.fault = errors.New("systemd gave no answer")
	m.fails("stays pending", "", set())
	m.same("the tree while the reload is pending", m.get("/etc/web/tree/a"), "1")

	m.fault = nil
	m.onReload = func() { m.same("at the reload", m.get("/etc/web/conf")+" "+m.get("/etc/web/tree/a"), "packaged 1") }
	m.ok("reload web", set())
	m.same("/etc", m.listing("/etc", false), before)
}

func TestAFailedCheckReloadsNothing(t *testing.T) {
	m := newMachine(t)
	m.ok("restart cache, reload web", set(conf("cache", "1"), conf("web", "1")))
	good, bad := m.listing("/etc", false), set(conf("cache", "2"), conf("web", "unparsable"), plain("/etc/new/file", "x"))
	m.fails("line 1: what?\nthe earlier files stay in place", "", bad)
	m.same("/etc", m.listing("/etc", false), good)

	untouched := m.listing("/etc", true)
	m.fails("line 1: what?", "", bad)
	m.same("/etc with no retry", m.listing("/etc", true), untouched)

	m.retry = RetryHarmless
	if changes, _ := m.converge(bad); len(changes) != 3 {
		t.Errorf("a sync did not try again: %v", changes)
	}
}

func TestAnUnhealthyServiceGetsItsEarlierFilesBack(t *testing.T) {
	for content, cause := range map[string]string{"fatal": "address in use", "500": "answers 500"} {
		t.Run(content, func(t *testing.T) {
			m := newMachine(t)
			m.ok("restart cache, reload web", set(conf("cache", "1"), tree("a=1"), conf("web", "1")))
			good, bad := m.listing("/etc", false), set(conf("cache", "2"), tree("b=2"), conf("web", content))
			const thereAndBack = "restart cache, reload web, restart cache, reload web"
			m.fails(cause, thereAndBack, bad)
			m.same("/etc", m.listing("/etc", false), good)
			m.same("what runs", m.get("/run/cache")+m.get("/run/web"), "11")

			m.retry = RetryHarmless
			m.fails("portcullis sync --retry", "", bad)
			m.retry = RetryAll
			m.fails(cause, thereAndBack, bad)
			m.retry = RetryNone
			m.ok("", set(conf("cache", "1"), tree("a=1"), conf("web", "1")))
			m.fails(cause, thereAndBack, bad)
			m.ok("reload web", set(conf("cache", "1"), tree("a=1"), conf("web", "fixed")))
		})
	}
}

func TestARejectedFirstFileSetLeavesNoTrace(t *testing.T) {
	m := newMachine(t)
	before := m.listing("/etc", false)
	m.onReload = func() { m.same("the tree at each reload", m.get("/etc/web/tree/a"), "1") }
	m.fails("address in use", "reload web, reload web", set(tree("a=1"), conf("web", "fatal")))
	m.same("/etc", m.listing("/etc", false), before)
	m.same("what runs", m.get("/run/web"), "packaged")
}

func TestOneOwnersRejectionSparesAnother(t *testing.T) {
	m := newMachine(t)
	m.fails("files of a", "restart cache, reload web, reload web", set(conf("web", "fatal")), set(conf("cache", "1")))
	m.same("what runs", m.get("/run/web")+" "+m.get("/run/cache"), "packaged 1")
}

func TestOwnersOfOneFileAreRejectedTogether(t *testing.T) {
	m := newMachine(t)
	bad := set(conf("web", "fatal"))
	m.fails("files of b", "reload web, reload web", bad, bad)
	m.retry = RetryHarmless
	m.fails("--retry", "", bad, bad)
	m.same("the file", m.get("/etc/web/conf"), "packaged")
}

func TestAReloadStaysPendingUntilItIsMade(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(conf("web", "1")))
	m.fault = errors.New("systemd gave no answer")
	m.fails(`service "web" has not been reloaded: systemd gave no answer`, "", set(conf("web", "2")))
	m.fails("stays pending", "", set(conf("web", "fatal")))

	// The way back leads to the last files that ran, past those that never did.
	m.fault = nil
	m.fails("address in use", "reload web, reload web", set(conf("web", "fatal")))
	m.same("the file, and what runs", m.get("/etc/web/conf")+m.get("/run/web"), "11")
}

func TestWithNoServicesNothingNewIsPendingAndNothingOldIsLost(t *testing.T) {
	m := newMachine(t)
	m.fault = errors.New("systemd gave no answer")
	m.fails("stays pending", "", set(conf("web", "1")))
	l := m.open(false)
	l.NoServices = true
	_, err := l.Write("a", set(conf("web", "1"), conf("cache", "1")))
	m.must(errors.Join(err, l.CleanUp()))
	m.fault = nil
	m.ok("reload web")
}

func TestAStoppedServiceIsStartedOnlyByAnOwnerThatNamesIt(t *testing.T) {
	m := newMachine(t)
	m.must(os.Remove(m.dir + "/run/web"))
	m.ok("reload web", set(conf("web", "1")))
	m.must(os.Remove(m.dir + "/run/web"))
	m.ok("", set())
	m.same("warnings", fmt.Sprint(m.warnings), `[service "web" is not running under systemd, so it was not reloaded; it reads the new files when it next starts]`)
}

func TestAServiceThatWasDownIsRetriedByEverySync(t *testing.T) {
	m := newMachine(t)
	m.must(os.Remove(m.dir + "/run/web"))
	m.retry = RetryHarmless
	m.fails("address in use", "reload web", set(conf("web", "fatal")))
	m.fails("address in use", "reload web", set(conf("web", "fatal")))
}

func TestAServiceThatDoesNotComeBackIsReported(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(conf("web", "1")))
	m.put("/etc/web/conf", "fatal")
	m.fails("even with the earlier files", "reload web, reload web, restart web", set(conf("web", "500")))
}

func TestASyncDoesNotFlipATreeThatIsInUse(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(tree("live/a=1"), conf("web", "1")))
	m.retry = RetryHarmless
	bad := set(tree("live/a=2"), conf("web", "unparsable"))
	m.fails("sync --retry", "", bad)
	before := m.listing("/etc", true)
	m.fails("sync --retry", "", bad)
	m.same("/etc", m.listing("/etc", true), before)
}
