//go:build integration

package horizon_test

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
)

// Rules that a stock Horizon lets a member pass.
const (
	horizonCreate = "os_compute_api:servers:create"
	horizonDelete = "os_compute_api:servers:delete"
	horizonReboot = "os_compute_api:servers:reboot"
)

// horizonSite is Debian's Horizon under apache, with users who log in over HTTP.
type horizonSite struct {
	*lab.Machine
	t     *testing.T
	users map[string]*lab.Browser
	// apply is the command that hands over the ZIP at the path that ends it.
	apply string
}

func newHorizonSite(t *testing.T, apply string) *horizonSite {
	t.Helper()
	return &horizonSite{Machine: lab.NewHost(t, lab.Options{Horizon: true}), t: t, users: map[string]*lab.Browser{}, apply: apply}
}

// horizonDenying is a ZIP's content that keeps these compute rules for builders.
func horizonDenying(rules ...string) map[string]string {
	var text strings.Builder
	for _, rule := range rules {
		fmt.Fprintf(&text, "%s: role:builder\n", rule)
	}
	return map[string]string{"compute/rules.yaml": text.String()}
}

func (s *horizonSite) try(files map[string]string) lab.Output {
	s.t.Helper()
	s.WriteZIP("/root/policy.zip", files)
	return s.TrySh(s.apply + "/root/policy.zip")
}

func (s *horizonSite) give(files map[string]string) {
	s.t.Helper()
	if out := s.try(files); out.Code != 0 {
		s.t.Fatalf("%+v", out)
	}
}

func (s *horizonSite) login(role string) *lab.Browser {
	s.t.Helper()
	browser := s.Browser("10.1.1.1", 80)
	lab.Eventually(s.t, func() error { return browser.Login(role) })
	return browser
}

// expect requires Horizon's first answer, and that of "overrides can", to be want.
func (s *horizonSite) expect(role, service, rule, want string) {
	s.t.Helper()
	if s.users[role] == nil {
		s.users[role] = s.login(role)
	}
	var allowed bool
	lab.Eventually(s.t, func() (err error) {
		if allowed, err = s.users[role].Allowed(service, rule); err != nil {
			_ = s.users[role].Login(role) // a restart ends sessions
		}
		return err
	})
	if allowed != (want == "allow") {
		s.t.Fatalf("%s on %s %s: Horizon allows: %v; want %s", role, service, rule, allowed, want)
	}
	if got := s.Run("portcullis", "overrides", "can", role, service, rule); !strings.HasPrefix(got, want+":") {
		s.t.Fatalf("Horizon says %s, but overrides can says:\n%s", want, got)
	}
}

func (s *horizonSite) reports(command, want string) {
	s.t.Helper()
	if got := s.Sh(command); !strings.Contains(got, want) {
		s.t.Fatalf("%s: no %q in:\n%s", command, want, got)
	}
}

// reloads counts the times that apache has started or reloaded.
func (s *horizonSite) reloads() int {
	return strings.Count(s.ReadFile("/var/log/apache2/error.log"), "resuming normal operations")
}

// snapshot lists Horizon's configuration, with these fields of find(1) for each file.
func (s *horizonSite) snapshot(fields string) string {
	return s.Sh(`cd /etc/openstack-dashboard
		{ find . -name __pycache__ -prune -o -printf '%p %y %m %u %l ` + fields + `\n' -type f -exec sha256sum {} +; } | sort`)
}

func (s *horizonSite) unchanged(what, before, after string) {
	s.t.Helper()
	if diff := cmp.Diff(strings.Split(before, "\n"), strings.Split(after, "\n")); diff != "" {
		s.t.Fatalf("%s:\n%s", what, diff)
	}
}

// keepsItsPromises takes overrides that are on through all that holds with a
// charm and without. It leaves horizonCreate denied.
func (s *horizonSite) keepsItsPromises(status string) {
	// As saved on Windows, with an accent that Horizon could not read under LANG=C.
	first := map[string]string{`Policies\Nova\règles.YML`: "\ufeff# création\r\n" + horizonCreate + ": role:builder\t\r\n---\r\n"}
	s.give(first)
	s.expect("member", "compute", horizonCreate, "deny")
	s.expect("builder", "compute", horizonCreate, "allow")
	s.expect("member", "compute", horizonDelete, "allow")
	s.expect("member", "identity", "identity:list_users", "deny") // the stock rules came along
	s.reports(status, "PO:")
	if out := s.Run("runuser", "-u", "www-data", "--", "env", "-C", "/etc/openstack-dashboard/policy.d", "find", "-writable", "-o", "!", "-readable"); out != "" {
		s.t.Fatalf("the web user can write, or cannot read:\n%s", out)
	}

	s.t.Log("the same ZIP touches no file and reloads nothing")
	const exactly = "%i %T@ %C@"
	before, reloads := s.snapshot(exactly), s.reloads()
	s.give(first)
	s.Run("portcullis", "sync")
	s.unchanged("the same ZIP", before, s.snapshot(exactly))

	s.t.Log("after a bad ZIP the last good one holds")
	for cause, text := range map[string]string{
		"invalid YAML": `a: "x`, `"allow everyone"`: horizonCreate + ": !", `"typo"`: horizonCreate + ": not rule:typo", "cycle": "default: rule:default",
	} {
		bad := horizonDenying(horizonDelete)
		bad["compute/0.yaml"] = "# bad\n" + text
		if out := s.try(bad); out.Code != 1 || !strings.Contains(out.Stderr, cause) {
			s.t.Fatalf("want a refusal for %s, got %+v", cause, out)
		}
		s.reports(status, "PO (broken): compute/0.yaml:")
		s.Run("portcullis", "sync")
		s.unchanged("a bad ZIP", before, s.snapshot(exactly))
		s.expect("member", "compute", horizonCreate, "deny")
		s.expect("member", "compute", horizonDelete, "allow")
	}

	s.t.Log("a new ZIP replaces it, and going back restores it")
	s.give(horizonDenying(horizonDelete))
	s.reports(status, "PO:")
	s.expect("member", "compute", horizonDelete, "deny")
	s.expect("member", "compute", horizonCreate, "allow")
	s.give(first)
	s.expect("member", "compute", horizonCreate, "deny")
	s.expect("member", "compute", horizonDelete, "allow")

	s.survivesTwentyChanges()
	if got := s.reloads(); got != reloads || got == 0 {
		s.t.Fatalf("apache had started or reloaded %d times, and now %d", reloads, got)
	}
}

// survivesTwentyChanges has a client ask without pause about a rule that every
// ZIP denies, while files come and go around it.
func (s *horizonSite) survivesTwentyChanges() {
	browser, stop, answers := s.login("member"), make(chan struct{}), map[string]int{}
	var client sync.WaitGroup
	client.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
				answers[fmt.Sprint(browser.Allowed("compute", horizonCreate))]++
			}
		}
	})
	halt := sync.OnceFunc(func() { close(stop); client.Wait() })
	defer halt()
	for i := range 20 {
		files := map[string]string{fmt.Sprintf("compute/create-%d.yaml", i): horizonCreate + ": role:builder\n"}
		for j := range 20 {
			files[fmt.Sprintf("compute/more-%d.yaml", i+j)] = fmt.Sprintf("helper-%d: role:r%d\n", j, i)
		}
		want := "allow"
		if i%2 == 1 {
			maps.Copy(files, horizonDenying(horizonReboot))
			want = "deny"
		}
		s.give(files)
		s.expect("member", "compute", horizonReboot, want)
	}
	halt()
	if denied := answers["false <nil>"]; len(answers) != 1 || denied < 20 {
		s.t.Fatalf("want only denials, got %v\n%s", answers, s.Run("tail", "-n", "40", "/var/log/apache2/error.log"))
	}
	if log := s.ReadFile("/var/log/apache2/access.log"); strings.Contains(log, `HTTP/1.1" 500 `) {
		s.t.Fatal("apache logged a 500")
	}
}

func TestHorizonWithNoCharm(t *testing.T) {
	t.Parallel()
	s := newHorizonSite(t, "portcullis overrides apply ")
	s.ServeHorizon()
	s.expect("member", "compute", horizonCreate, "allow")
	pristine := s.snapshot("")

	t.Log("an apache whose config is broken is not reloaded, and Horizon is left as it was")
	s.WriteFile("/etc/apache2/conf-enabled/typo.conf", "NoSuchDirective on\n", 0o644)
	if out := s.try(horizonDenying(horizonCreate)); out.Code != 1 || !strings.Contains(out.Stderr, "NoSuchDirective") {
		t.Fatalf("%+v", out)
	}
	s.unchanged("a failed check", pristine, s.snapshot(""))
	s.Run("rm", "/etc/apache2/conf-enabled/typo.conf")

	s.keepsItsPromises("portcullis overrides status")
	s.worksWithoutExchange()

	t.Log("the copy follows the package")
	const packaged = "/etc/openstack-dashboard/policy/nova_policy.d/upgrade.yaml"
	s.WriteFile(packaged, horizonDelete+": '!'\n", 0o644)
	s.reports("portcullis overrides status", "stale")
	s.Run("portcullis", "sync")
	s.expect("member", "compute", horizonDelete, "deny")
	s.Run("rm", packaged)

	s.outlastsTheSitesMistakes()
	s.takesOrchestration()

	t.Log("clearing leaves no trace")
	s.Run("portcullis", "overrides", "clear")
	s.Run("rm", "/etc/openstack-dashboard/local_settings.d/_1699_orchestration_settings.py")
	s.unchanged("clear", pristine, s.snapshot(""))
	s.expect("member", "compute", horizonCreate, "allow")
	s.expect("member", "identity", "identity:list_users", "deny")
}

// outlastsTheSitesMistakes edits the site's main file into forms that Horizon cannot read.
func (s *horizonSite) outlastsTheSitesMistakes() {
	const main, deny = "/etc/openstack-dashboard/policy/nova_policy.yaml", horizonDelete + ": '!'"
	packaged := s.ReadFile(main)
	for _, edit := range []struct{ text, status string }{
		{"# cr\u00e9ation\n" + deny + "\t\n---\n", "cannot read a tab"},
		{"{{{", "until it can be read: nova_policy.yaml"},
	} {
		s.WriteFile(main, edit.text, 0o644)
		s.Run("portcullis", "sync")
		s.reports("portcullis overrides status", edit.status)
		s.expect("member", "compute", horizonDelete, "deny")
		s.expect("member", "compute", horizonCreate, "deny")
	}
	s.WriteFile(main, packaged, 0o644)
}

// takesOrchestration installs the policies and settings of Debian's plug-in,
// though not its panels, which would need the static files built again.
func (s *horizonSite) takesOrchestration() {
	files := horizonDenying(horizonCreate)
	files["orchestration/stacks.yaml"] = "stacks:create: role:builder and rule:deny_stack_user\n"
	if out := s.try(files); out.Code != 0 || !strings.Contains(out.Stderr, "install its dashboard plug-in") {
		s.t.Fatalf("with no plug-in: %+v", out)
	}
	s.Sh(`dpkg-deb --fsys-tarfile /usr/local/share/lab/python3-heat-dashboard_*.deb |
		tar -xC / ./usr/lib/python3/dist-packages/heat_dashboard/conf ./etc/openstack-dashboard/local_settings.d`)
	s.give(files)
	s.expect("member", "orchestration", "stacks:create", "deny")
	s.expect("builder", "orchestration", "stacks:create", "allow")
	s.expect("member", "compute", horizonCreate, "deny")
}

func TestHorizonWithACharm(t *testing.T) {
	t.Parallel()
	s := newHorizonSite(t, "portcullis attach-resource dashboard policyd-override=")
	config := func(settings ...string) {
		t.Helper()
		s.Run(append([]string{"portcullis", "config", "dashboard"}, settings...)...)
	}
	s.Put(lab.Checkout(t, "docs/examples/dashboard"), "/root/dashboard")
	s.Run("portcullis", "deploy", "/root/dashboard", "--config", "workers=1")
	pristine := s.snapshot("")
	s.give(horizonDenying(horizonDelete))
	s.expect("member", "compute", horizonDelete, "allow")
	config("use-policyd-override=true")
	s.expect("member", "compute", horizonDelete, "deny")

	s.keepsItsPromises("portcullis status")

	t.Log("a change that takes apache down is undone whole, overrides and all")
	before := s.snapshot("")
	taken := "port=5000" // by Keystone
	if out := s.Try("portcullis", "config", "dashboard", taken, "use-policyd-override=false"); out.Code != 1 || !strings.Contains(out.Stderr, "apache2") {
		t.Fatalf("%+v", out)
	}
	s.unchanged("a failed reload", before, s.snapshot(""))
	s.expect("member", "compute", horizonCreate, "deny")

	t.Log("Horizon reads the rendered cloud_admin, which an override may refer to")
	config("port=80", "use-policyd-override=true", "admin-domain-id=default")
	s.give(map[string]string{"identity/users.yaml": "identity:list_users: rule:cloud_admin\n"})
	s.expect("member", "identity", "cloud_admin", "deny")
	s.expect("admin", "identity", "identity:list_users", "allow")
	config("admin-domain-id=another")
	s.expect("admin", "identity", "cloud_admin", "deny")
	s.expect("admin", "identity", "identity:list_users", "deny")

	t.Log("turning it all off leaves no trace")
	config("use-policyd-override=false", "admin-domain-id=")
	s.unchanged("turning off", pristine, s.snapshot(""))
	s.expect("admin", "identity", "identity:list_users", "allow")
	s.expect("member", "identity", "identity:list_users", "deny")
	if status := s.Run("portcullis", "status"); strings.Contains(status, "PO") {
		t.Errorf("with overrides off:\n%s", status)
	}
}

func TestOverridesForAServiceAreReadByOsloPolicy(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.WriteFile("/etc/nova/nova.conf", "", 0o644)
	host.WriteZIP("/root/policy.zip", horizonDenying(horizonCreate))
	got := host.Feed(`
import os, subprocess
from oslo_config import cfg
from oslo_policy import policy
cfg.CONF([], project="nova")
enforcer = policy.Enforcer(cfg.CONF)
enforcer.register_default(policy.RuleDefault("`+horizonCreate+`", "role:member"))
for command in ["apply", "/root/policy.zip"], ["clear"]:
    subprocess.run(["portcullis", "overrides", *command, "--service", "nova"], check=True, stdout=subprocess.DEVNULL)
    os.seteuid(65534)
    print(enforcer.enforce("`+horizonCreate+`", {}, {"roles": ["member"]}))
    os.seteuid(0)`, "python3")
	if got != "False\nTrue\n" {
		t.Errorf("a running service lets a member, once applied and once cleared: %q", got)
	}
}

// oslo.policy lists a folder and then reads each file in it. This changes the
// ZIP between the two, in a worker's first check and in a later one. It also
// drops the old rules before it reads the new, so another thread then asks.
func TestHorizonSurvivesASwapInTheMiddleOfACheck(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	for _, name := range []string{"a", "b", "c", "d"} {
		host.WriteZIP("/root/"+name+".zip", map[string]string{"compute/" + name + ".yaml": horizonCreate + ": role:builder\n"})
	}
	host.Run("portcullis", "overrides", "apply", "/root/a.zip")
	got := host.Feed(`
import builtins, os, subprocess, threading, types, warnings
warnings.showwarning = lambda *args, **kwargs: None
os.environ["DJANGO_SETTINGS_MODULE"] = "openstack_dashboard.settings"
import django
django.setup()
from openstack_auth import policy, utils

member = types.SimpleNamespace(id="u", username="u", project_id="p", project_name="p", user_domain_id="default",
                               is_superuser=False, roles=[{"name": "member"}])
utils.get_user = lambda request: member

def apply(name):
    subprocess.run(["portcullis", "overrides", "apply", f"/root/{name}.zip"], check=True, stdout=subprocess.DEVNULL)

def swap_after(lister, name, settle):
    real = getattr(os, lister)
    def listing(path):
        found = settle(real(path))
        if path.endswith("nova_policy.d"):
            setattr(os, lister, real)
            apply(name)
            print("swapped", end=" ")
        return found
    setattr(os, lister, listing)

def ask():
    print("%s\n" % policy.check([("compute", "`+horizonCreate+`")], types.SimpleNamespace(session={})), end="")

swap_after("listdir", "b", list)
ask()
apply("c")
swap_after("walk", "d", lambda walk: iter(list(walk)))
ask()

other, real_open = threading.Thread(target=ask), open
def open_while_another_asks(path, *args, **kwargs):
    if str(path).endswith("nova_policy.d/a.yaml"):
        builtins.open = real_open
        other.start()
        other.join(0.5)  # It should wait for this thread.
    return real_open(path, *args, **kwargs)
builtins.open = open_while_another_asks
apply("a")
ask()
other.join()`, "python3")
	if got != "swapped False\nswapped False\nFalse\nFalse\n" {
		t.Errorf("a member is allowed: %q", got)
	}
}

// With no main file, oslo.policy would go on giving a rule the override of its deprecated name.
func TestHorizonForgetsAnOldNamesOverride(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Run("rm", "/etc/openstack-dashboard/policy/nova_policy.yaml")
	host.WriteZIP("/root/a.zip", map[string]string{"compute/a.yaml": "os_compute_api:os-hypervisors: '@'\n"})
	host.WriteZIP("/root/b.zip", horizonDenying(horizonCreate))
	got := host.Feed(`
import os, subprocess, warnings
warnings.showwarning = lambda *args, **kwargs: None
os.environ["DJANGO_SETTINGS_MODULE"] = "openstack_dashboard.settings"
for name in "a", "b":
    subprocess.run(["portcullis", "overrides", "apply", f"/root/{name}.zip"], check=True, capture_output=True)
    import django
    django.setup()
    from openstack_auth import policy
    print(policy._get_enforcer()["compute"].enforce("os_compute_api:os-hypervisors:list", {}, {"roles": ["member"]}))`, "python3")
	if got != "True\nFalse\n" {
		t.Errorf("a member passes, with the override and after it: %q", got)
	}
}
