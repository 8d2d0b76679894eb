//go:build integration

package services_test

import (
	"fmt"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// serviceHost runs apache under systemd, with a charm "site" whose option
// "text" is served at /text and whose option "extra" is more apache config. The
// text is in the config, so it changes only when apache reloads.
type serviceHost struct {
	*lab.Machine
	t *testing.T
}

const serviceSiteConf = "/etc/apache2/conf-enabled/site.conf"

// newServiceHost deploys the charm. spec is the render.yaml entry for apache2.
func newServiceHost(t *testing.T, spec string) serviceHost {
	t.Helper()
	t.Parallel()
	h := serviceHost{lab.NewHost(t, lab.Options{Horizon: true}), t}
	h.charm("site", `files:
  - {path: `+serviceSiteConf+`, template: site.conf, services: [apache2]}
  - {path: /etc/apache2/conf-enabled/site-2.conf, template: comment.conf, services: [apache2]}
services:
  apache2: `+spec, map[string]string{
		"site.conf":    "Redirect 410 /text\nErrorDocument 410 \"is {{ text }}\"\n{{ extra }}\n",
		"comment.conf": "# {{ text }}\n",
	})
	h.countJobs()
	h.Run("portcullis", "deploy", "./site")
	h.serves("one")
	return h
}

// countJobs makes each start and reload of apache leave a line, for jobs.
func (h serviceHost) countJobs() {
	h.WriteFile("/etc/systemd/system/apache2.service.d/count.conf", `[Service]
ExecReload=/bin/sh -c 'echo reload >>/run/apache-jobs'
ExecStartPre=/bin/sh -c 'echo start >>/run/apache-jobs'
`, 0o644)
	h.Sh("systemctl daemon-reload; touch /run/apache-jobs")
}

func (h serviceHost) charm(name, manifest string, templates map[string]string) {
	h.WriteFile("/root/"+name+"/metadata.yaml", "name: "+name, 0o644)
	h.WriteFile("/root/"+name+"/config.yaml", "options:\n  text: {type: string, default: one}\n  extra: {type: string, default: ''}", 0o644)
	h.WriteFile("/root/"+name+"/render.yaml", manifest, 0o644)
	for file, text := range templates {
		h.WriteFile("/root/"+name+"/templates/"+file, text, 0o644)
	}
}

// jobs requires the starts and reloads of apache since the last call.
func (h serviceHost) jobs(want string) {
	h.t.Helper()
	if got := strings.Join(strings.Fields(h.Sh("cat /run/apache-jobs; : >/run/apache-jobs")), " "); got != want {
		h.t.Fatalf("apache had the jobs %q, want %q", got, want)
	}
}

func (h serviceHost) serves(text string) {
	h.t.Helper()
	if got := h.Try("curl", "-sS", "http://127.0.0.1/text"); got.Stdout != "is "+text {
		h.t.Fatalf("want apache to serve %q: %v", text, got)
	}
}

// fails runs portcullis, and requires exit 1 with every one of the texts.
func (h serviceHost) fails(command string, texts ...string) {
	h.t.Helper()
	got := h.TrySh("portcullis " + command)
	for _, text := range texts {
		if got.Code != 1 || !strings.Contains(got.Stderr, text) {
			h.t.Fatalf("want exit 1 and %q: %v", text, got)
		}
	}
}

func (h serviceHost) statusShows(text string, want bool) {
	h.t.Helper()
	if got := h.Try("portcullis", "status"); strings.Contains(got.Stdout, text) != want {
		h.t.Fatalf("want %q in status to be %v: %v", text, want, got)
	}
}

const serviceChecked = `{check: [apache2ctl, configtest], url: "http://127.0.0.1/"}`

func TestServiceIsCheckedAndThenReloadedOnce(t *testing.T) {
	h := newServiceHost(t, serviceChecked)
	h.jobs("reload")
	pid := h.Sh("systemctl show -P MainPID apache2")

	if out := h.Sh("portcullis config site text=two --dry-run"); !strings.Contains(out, "would reload apache2") {
		t.Errorf("the dry run does not name the reload:\n%s", out)
	}
	h.Sh("portcullis config site text=two")
	h.serves("two")
	h.jobs("reload")
	h.Sh("portcullis sync; portcullis config site text=two; portcullis hook site/0 config-changed")
	h.jobs("")

	good := h.ReadFile(serviceSiteConf)
	h.fails("config site text=three extra=Nonsense", "failed its check", "Invalid command 'Nonsense'")
	h.fails("sync", "Invalid command 'Nonsense'")
	h.jobs("")
	h.serves("two")
	h.statusShows("Nonsense", true)
	if h.ReadFile(serviceSiteConf) != good {
		t.Error("the earlier file is not back")
	}

	// A check that failed for want of a module passes at the next sync, and a new port needs no restart.
	h.fails(`config site extra="$(printf 'Listen 81\nHeader set X y')"`, "Invalid command 'Header'")
	h.Sh("a2enmod -q headers; portcullis sync; curl -fsS http://127.0.0.1:81/")
	h.jobs("reload")
	h.statusShows("Invalid command", false)
	if h.Sh("systemctl show -P MainPID apache2") != pid {
		t.Error("apache was restarted")
	}

	h.Sh("portcullis remove-application site; test ! -e " + serviceSiteConf + "; ! curl -s http://127.0.0.1:81/")
	h.jobs("reload")
}

func TestServiceRestartsWhereAskedPastTheStartLimit(t *testing.T) {
	h := newServiceHost(t, "{on-change: restart}")
	h.jobs("start")
	// Two starts a minute stand for the usual five in ten seconds, which a busy machine might not reach.
	// The unit is not reloaded here: Portcullis must notice that it has changed.
	h.WriteFile("/etc/systemd/system/apache2.service.d/limit.conf", "[Unit]\nStartLimitIntervalSec=60\nStartLimitBurst=2\n", 0o644)
	for i := range 3 {
		h.Sh(fmt.Sprint("portcullis config site text=", i))
	}
	h.serves("2")
	h.jobs("start start start")
	h.Sh(`test "$(systemctl show -P StartLimitBurst apache2)" = 2`)

	// With no check, a restart on a syntax error takes it down.
	h.fails("config site text=bad extra=Nonsense", "did not restart", "Invalid command 'Nonsense'")
	h.serves("2")
}

func TestServiceThatFailsItsReloadKeepsServing(t *testing.T) {
	h := newServiceHost(t, "{}")
	h.fails("config site text=bad extra=Nonsense", "did not reload", "Invalid command 'Nonsense'")
	h.serves("one")
	h.Sh("apache2ctl configtest")
}

func TestServiceKilledByAReloadIsBroughtBackAndNotKilledAgain(t *testing.T) {
	h := newServiceHost(t, "{check: [apache2ctl, configtest]}")
	h.Sh("systemd-run -q --unit=squatter --socket-property=ListenStream=8080 sleep infinity")
	h.jobs("reload")

	// The check passes and the reload is "done", and then apache dies.
	h.fails("config site text=two extra='Listen 8080'", "Address already in use", "sync --retry")
	h.serves("one")
	h.jobs("reload start start")
	h.fails("sync", "Address already in use")
	h.jobs("")
	h.statusShows("Address already in use", true)

	h.Sh("systemctl stop squatter.socket; portcullis sync --retry")
	h.serves("two")
	h.statusShows("Address already in use", false)

	// Apache cannot narrow an address that it holds, but it can start with the narrow one.
	h.Sh("portcullis config site text=three extra='Listen 127.0.0.1:8080'")
	h.serves("three")
}

func TestServiceWithAFailingURLGetsItsFilesBack(t *testing.T) {
	h := newServiceHost(t, serviceChecked)
	h.jobs("reload")
	h.fails("config site text=two extra='RedirectMatch 500 ^/$'", "http://127.0.0.1/ with status 500")
	h.serves("one")
	h.jobs("reload reload")
}

func TestServiceStoppedMaskedOrMissing(t *testing.T) {
	h := newServiceHost(t, serviceChecked)
	h.Sh("systemctl stop apache2; portcullis config site text=two")
	h.serves("two")

	h.Sh("systemctl mask --now apache2")
	h.fails("config site text=three", `it is masked; run "systemctl unmask apache2"`, "stays pending")
	h.Sh("systemctl unmask apache2; portcullis sync")
	h.serves("three")

	h.charm("lost", "files: [{path: /etc/lost, template: x, services: [lost]}]\nservices: {lost: {}}", map[string]string{"x": "x"})
	h.fails("deploy ./lost", `systemd has no unit "lost.service"`)
	h.Sh("portcullis remove-application lost; test ! -e /etc/lost; portcullis sync")

	// Removing a unit does not start the service that it leaves stopped.
	h.Sh("systemctl stop apache2; portcullis remove-application site; ! systemctl -q is-active apache2")
}

func TestServiceIsLeftAloneUnderARootAndByOtherUsers(t *testing.T) {
	h := newServiceHost(t, serviceChecked)
	h.jobs("reload")
	h.Sh("portcullis config site text=two --root /; grep -q two " + serviceSiteConf)
	h.serves("one")

	h.charm("mine", "files: [{path: /home/someone/x, template: x, services: [apache2]}]\nservices: {apache2: {}}", map[string]string{"x": "x"})
	h.Sh("useradd -m someone; cp -r mine /home/someone/")
	got := h.TrySh("su - someone -c '/usr/local/bin/portcullis deploy ./mine'")
	if got.Code != 1 || !strings.Contains(got.Stderr, "systemd denied access; become root") {
		t.Errorf("want a refusal: %v", got)
	}
	h.jobs("")
}

func TestServiceReloadsForOverridesWithNoCharm(t *testing.T) {
	t.Parallel()
	h := serviceHost{lab.NewHost(t, lab.Options{Horizon: true}), t}
	h.countJobs()
	h.WriteZIP("/root/a.zip", map[string]string{"compute/a.yaml": "os_compute_api:servers:create: role:builder"})
	h.WriteZIP("/root/b.zip", map[string]string{"image/b.yaml": "add_image: role:builder"})
	listing := func() string { return h.Sh("find /etc/openstack-dashboard | sort") }
	pristine := listing()

	// Someone else has broken apache's config.
	h.WriteFile("/etc/apache2/conf-enabled/broken.conf", "Nonsense\n", 0o644)
	h.fails("overrides apply a.zip", "Invalid command 'Nonsense'")
	if got := h.Sh("portcullis overrides status"); listing() != pristine || !strings.Contains(got, "PO (broken): ") {
		t.Errorf("want nothing staged:\n%s%s", got, listing())
	}
	h.Sh("rm /etc/apache2/conf-enabled/broken.conf; portcullis overrides apply a.zip")
	h.jobs("reload")
	h.Sh("portcullis overrides apply a.zip; portcullis overrides apply b.zip; portcullis sync")
	h.jobs("")
	h.Sh("portcullis overrides clear")
	h.jobs("reload")
	if listing() != pristine {
		t.Errorf("clearing left a trace:\n%s", listing())
	}

	// An apache that the operator has stopped stays stopped.
	if got := h.TrySh("systemctl stop apache2; portcullis overrides apply a.zip"); got.Code != 0 || !strings.Contains(got.Stderr, "is not running") {
		t.Errorf("want a warning: %v", got)
	}
	h.jobs("")
}
