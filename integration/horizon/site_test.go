//go:build integration

package horizon_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/overrides/enforcer"
	"portcullis/overrides/review"
)

// realVerdicts has, by service and rule, the verdict for each user that was asked about.
type realVerdicts = map[string]map[string][]bool

// compareMatrix requires "overrides matrix" to say what the real enforcer does,
// on every rule, for a set of roles with each scope. It returns the real verdicts.
func compareMatrix(t *testing.T, host *lab.Machine, enforcedBy string) realVerdicts {
	t.Helper()
	const roles = "admin,member+reader,reader,builder,ops"
	var users []enforcer.User
	for _, scope := range enforcer.Scopes() {
		for user := range strings.SplitSeq(roles, ",") {
			for _, other := range []bool{false, true} {
				users = append(users, enforcer.User{Roles: review.ParseRoles(user), Domain: "default", Scope: scope, OtherProject: other})
			}
		}
	}
	theirs := osloAsk[realVerdicts](t, host, enforcedBy, users)
	seen, count, next := map[string]int{}, 0, 0
	for _, rules := range theirs {
		delete(rules, "no-such-rule")
		count += len(rules)
	}
	for _, scope := range enforcer.Scopes() {
		var ours review.Matrix
		text := host.Run("portcullis", "overrides", "matrix", "--service", enforcedBy, "--scope", string(scope), "--roles", roles, "--format", "json")
		if err := json.Unmarshal([]byte(text), &ours); err != nil || len(ours.Rules) != count {
			t.Fatalf("%s has %d rules, and we found %d: %v", enforcedBy, count, len(ours.Rules), err)
		}
		for _, row := range ours.Rules {
			for i, got := range row.Access {
				allowed := theirs[row.Service][row.Rule][next+2*i:]
				want := map[[2]bool]string{{true, true}: "all", {true, false}: "own", {false, true}: "other", {}: "none"}[[2]bool(allowed)]
				if seen[want]++; got != want {
					t.Errorf("%s %s for %s with %s scope: we say %s, and %s says %s", row.Service, row.Rule, ours.Roles[i], scope, got, enforcedBy, want)
				}
			}
		}
		next += 2 * len(ours.Roles)
	}
	if min(seen["all"], seen["own"], seen["none"]) < 100 {
		t.Errorf("too few of some verdict: %v", seen)
	}
	return theirs
}

// changedRules lists the rules whose verdicts differ, or that only after has.
func changedRules(before, after realVerdicts) []string {
	var changed []string
	for service, rules := range after {
		for rule, verdicts := range rules {
			if !slices.Equal(verdicts, before[service][rule]) {
				changed = append(changed, rule)
			}
		}
	}
	slices.Sort(changed)
	return changed
}

func TestVerdictsFollowTheSitesSettings(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Sh(`cp -r /etc/openstack-dashboard/policy /etc/site-policy
		echo '"` + horizonDelete + `": "!"' >/etc/site-policy/nova_policy.yaml
		mkdir /etc/site-extra /opt/site
		echo '{"operators": "role:ops", "` + horizonReboot + `": "rule:operators"}' >/etc/site-extra/10.json
		echo 'POLICY_FILES_PATH = "/etc/" + "site-policy"' >/opt/site/our_settings.py
		printf 'import sys\nsys.path.append("/opt/site")\nfrom our_settings import *\n' >>/etc/openstack-dashboard/local_settings.py
		cd /etc/openstack-dashboard/local_settings.d
		echo 'POLICY_DIRS["compute"].append("/etc/site-extra"); del POLICY_FILES["image"]' >_10_site.py
		echo 'POLICY_DIRS = no_such_name' >_20_broken.py
		install -m 666 /dev/null /tmp/runs
		echo 'os.system("echo >>/tmp/runs")' >_30_count.py
		dpkg-deb --fsys-tarfile /usr/local/share/lab/python3-heat-dashboard_*.deb |
			tar -xC / ./usr/lib/python3/dist-packages/heat_dashboard/conf ./etc/openstack-dashboard/local_settings.d`)
	host.WriteFile("/root/policy/nova_policy.yaml", horizonCreate+": role:builder or rule:operators\n", 0o644)

	out := host.Try("portcullis", "overrides", "check", "/root/policy")
	if out.Code != 0 || !strings.Contains(out.Stderr, "_20_broken.py: NameError") {
		t.Fatal(out)
	}
	if host.Exists("/var/lib/openstack-dashboard/secret-key/.secret_key_store") {
		t.Fatal("reading the settings made a secret key that only root can read")
	}
	before := compareMatrix(t, host, "horizon")
	if slices.Contains(before["compute"][horizonDelete], true) || before["image"] != nil {
		t.Fatal("Horizon does not follow the site's settings")
	}

	const snapshot = `find /etc/openstack-dashboard /etc/site-* -name __pycache__ -prune -o -type f -exec cksum {} + -o -print | sort`
	pristine := host.Sh(snapshot)
	// With --root no service is reloaded, and this host has none.
	host.Run("portcullis", "overrides", "apply", "/root/policy", "--root", "/")
	if changed := changedRules(before, compareMatrix(t, host, "horizon")); !slices.Equal(changed, []string{horizonCreate}) {
		t.Errorf("applying changed %v", changed)
	}
	host.Run("portcullis", "sync", "--root", "/")
	if got := host.Run("runuser", "-u", "nobody", "--", "portcullis", "overrides", "can", "builder", "compute", horizonCreate); !strings.HasPrefix(got, "allow") {
		t.Errorf("another user is told:\n%s", got)
	}
	if runs := len(host.ReadFile("/tmp/runs")); runs != 3 {
		t.Errorf("the settings ran %d times; want once for us and twice for Horizon", runs)
	}

	t.Log("while a module of the settings is broken the tree stays, and once it is fixed a sync follows it")
	for _, text := range []string{"(", `POLICY_FILES_PATH = "/etc/openstack-dashboard/policy"`} {
		host.WriteFile("/opt/site/our_settings.py", text, 0o644)
		out := host.Try("portcullis", "sync", "--root", "/")
		denied := strings.Contains(host.ReadFile("/etc/openstack-dashboard/policy.d/nova_policy.yaml"), `delete": "!"`)
		if broken := text == "("; out.Code != 0 || denied != broken || strings.Contains(out.Stderr, "cannot read Horizon's settings") != broken {
			t.Errorf("with %s the site's deny is staged: %v\n%v", text, denied, out)
		}
	}

	host.Run("portcullis", "overrides", "clear", "--root", "/")
	if cleared := host.Sh(snapshot); cleared != pristine {
		t.Errorf("before applying:\n%s\nafter clearing:\n%s", pristine, cleared)
	}
}

func TestVerdictsAgreeWithEachServicesOwnEnforcer(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	// Each has a rule, a deprecated name, and the rule that says who is an administrator.
	host.WriteFile("/root/policy/nova_policy.yaml", horizonCreate+`: role:builder or rule:operators
os_compute_api:os-hypervisors: is_admin:1
context_is_admin: role:admin or role:ops`, 0o644)
	host.WriteFile("/root/policy/keystone_policy.yaml", `identity:list_users: rule:operators or role:builder and token.domain.id:%(target.domain_id)s
admin_required: role:admin or is_admin:1`, 0o644)
	for service, overridden := range map[string]string{"nova": horizonCreate, "keystone": "identity:list_users"} {
		etc := "/etc/" + service
		host.WriteFile(etc+"/policy.json", `{"operators": "role:ops and system_scope:all"}`, 0o644)
		host.WriteFile(etc+"/"+service+".conf", "", 0o644)
		stock := compareMatrix(t, host, service)

		host.WriteFile(etc+"/"+service+".conf", "[oslo_policy]\nenforce_new_defaults = true\npolicy_dirs = site.d\npolicy_dirs = policy.d\n", 0o644)
		host.WriteFile(etc+"/"+service+".conf.d/scope.conf", "[oslo_policy]\nenforce_scope = true\n", 0o644)
		host.WriteFile(etc+"/site.d/a", "operators: role:ops\n", 0o644)
		host.Run("portcullis", "overrides", "apply", "/root/policy", "--service", service)
		if changed := changedRules(stock, compareMatrix(t, host, service)); len(changed) < 100 || !slices.Contains(changed, overridden) {
			t.Errorf("%s's options and overrides changed only %v", service, changed)
		}
	}
}

//go:embed testdata/serve_keystone.py
var serveKeystone string

func TestKeystonesAPIRefusesWhatIsStaged(t *testing.T) {
	t.Parallel()
	const api = "http://127.0.0.1:35357/v3"
	host := lab.NewHost(t, lab.Options{})
	host.WriteFile("/etc/keystone/keystone.conf", "[database]\nconnection = sqlite:////root/keystone.db\n[identity]\npassword_hash_rounds = 4\n", 0o644)
	server := host.Start("python3", "-c", serveKeystone)
	tokens := map[string]string{}
	for scope, body := range map[string]string{"project": `{"name": "admin", "domain": {"id": "default"}}`, "system": `{"all": true}`} {
		login := fmt.Sprintf(`{"auth": {"scope": {%q: %s}, "identity": {"methods": ["password"],
			"password": {"user": {"name": "admin", "domain": {"id": "default"}, "password": "admin"}}}}}`, scope, body)
		lab.Eventually(t, func() error {
			select {
			case <-server.Done():
				t.Fatal(server.Stderr())
			default:
			}
			out := host.Try("curl", "-fsS", "-o", "/dev/null", "-w", "%header{x-subject-token}", "--json", login, api+"/auth/tokens")
			tokens[scope] = out.Stdout
			return out.Err()
		})
	}
	expect := func(scope, verdict, status string) {
		t.Helper()
		got := host.Run("curl", "-sS", "-o", "/dev/null", "-w", "%{http_code}", "-H", "X-Auth-Token: "+tokens[scope], api+"/roles")
		ours := host.Run("portcullis", "overrides", "can", "admin", "identity", "identity:list_roles", "--implied", "--service", "keystone", "--scope", scope)
		if got != status || !strings.HasPrefix(ours, verdict) {
			t.Fatalf("with %s scope Keystone answers %s, want %s; we say\n%s", scope, got, status, ours)
		}
	}
	expect("project", "allow", "200")
	host.WriteFile("/root/policy/identity/roles.yaml", "identity:list_roles: role:admin and system_scope:all\n", 0o644)
	host.Run("portcullis", "overrides", "apply", "/root/policy", "--service", "keystone", "--strict")
	expect("project", "deny", "403")
	expect("system", "allow", "200")
	host.Run("portcullis", "overrides", "clear", "--service", "keystone")
	expect("project", "allow", "200")
}
