package horizon_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"portcullis/overrides/horizon"
	"portcullis/overrides/probe"
)

// stockSettings is how Debian's local_settings.py begins.
const stockSettings = `import os
from django.utils.translation import gettext_lazy as _
from horizon.utils import secret_key
from openstack_dashboard.settings import HORIZON_CONFIG
LOCAL_PATH = os.path.dirname(os.path.abspath(__file__))
SECRET_KEY = secret_key.generate_or_read_from_file("/var/lib/key")
HORIZON_CONFIG["help_url"] = _("x")
print("noise")
`

func TestSettingsAreWhatPythonSays(t *testing.T) {
	const snippets = debian + "/local/local_settings.d/"
	for _, tc := range []struct {
		main  string
		files map[string]string
		want  string
	}{
		{want: debian + "/conf nova_policy.yaml [nova_policy.d] []"},
		{main: "# POLICY_FILES_PATH = '/no'\nif DEBUG:\n  POLICY_FILES_PATH = '/no'", want: debian + "/conf nova_policy.yaml"},
		{main: "POLICY_FILES_PATH = os.path.join(LOCAL_PATH, '..', 'site')", want: debian + "/site "},
		{main: "import pathlib\nPOLICY_FILES_PATH = pathlib.Path('/etc') / 'site'", want: "/etc/site "},
		{main: "from openstack_dashboard.defaults import POLICY_DIRS\nPOLICY_DIRS['compute'] += ['/x']", want: "[nova_policy.d /x]"},
		// The pathlib of Ubuntu's older Pythons does this.
		{main: "class Accessor:\n  stat = os.stat\nAccessor().stat('/etc')", want: debian + "/conf nova_policy.yaml"},
		// Paths are inside the root, through links too.
		{main: "if os.path.isdir('/etc/link') and not os.path.exists('/proc'):\n  exec(open('/etc/link/more').read())",
			files: map[string]string{"/etc/link": "->/srv", "/srv/more": "POLICY_FILES_PATH = '/srv'"}, want: "/srv "},
		{main: "POLICY_FILES_PATH = os.path.realpath('/etc/link/p')", files: map[string]string{"/etc/link": "->/srv", "/srv/p/x": ""}, want: "/srv/p "},
		{main: "import pathlib\nPOLICY_FILES_PATH = pathlib.Path('/etc/link').resolve().parent",
			files: map[string]string{"/etc/link": "->../srv/p/x", "/srv/p/x": ""}, want: "/srv/p "},
		{main: "POLICY_FILES_PATH = '/main'", want: "/sub b.json",
			files: map[string]string{
				snippets + "_1.py": "POLICY_FILES_PATH = '/one'\nPOLICY_FILES = {'compute': 'a.json'}", snippets + "a/0.py": "POLICY_FILES_PATH = '/sub'",
				snippets + "b.py":             "\ufeffOPENSTACK_NEUTRON_NETWORK['enable_router'] = False\r\nPOLICY_FILES['compute'] = 'b.json'\r\n",
				snippets + "c.py.bak":         "POLICY_FILES = {}",
				snippets + horizon.DropInName: "POLICY_FILES = {}",
			}},
		{files: map[string]string{snippets + "a.py": "POLICY_FILES_PATH = '/no'\n("}, want: "/conf nova_policy.yaml [nova_policy.d] [a.py: SyntaxError"},

		{main: "(", want: "error: " + etc + "/local_settings.py: SyntaxError"},
		{main: "raise SystemExit(0)", want: "error: they call sys.exit"},
		{main: "POLICY_FILES_PATH = None", want: "error: a policy setting holds None where a path belongs"},
		{main: "from our_site import *", want: "error: " + etc + "/local_settings.py: RuntimeError: it depends on our_site"},
		{main: "import our_site\nPOLICY_FILES_PATH = our_site.BASE + '/policy'", want: "RuntimeError: it depends on our_site"},
		{files: map[string]string{snippets + "a.py": "if SOME_FLAG:\n  POLICY_DIRS = {}"}, want: "it depends on SOME_FLAG"},
	} {
		tree := map[string]string{debian + "/conf/nova_policy.yaml": "", etc + "/local_settings.py": stockSettings + tc.main}
		maps.Copy(tree, tc.files)
		found, err := horizon.Find(probe.NewReader(rootWith(t, tree)))
		if err != nil {
			t.Fatal(err)
		}
		s, err := found.Settings()
		got := fmt.Sprintln(s.Path, s.Files["compute"], s.Dirs["compute"], s.Skipped)
		if err != nil {
			got = "error: " + err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s %v:\ngot  %s\nwant %s", tc.main, tc.files, got, tc.want)
		}
	}
}

func TestVersionsComeFromTheInstalledPackages(t *testing.T) {
	_, site := installed(t, map[string]string{
		debian + "/conf/nova_policy.yaml":                        "",
		probe.PackagesDir + "/horizon-25.0.0.egg-info/x":         "",
		probe.PackagesDir + "/oslo.policy-4.4.0.dist-info/x":     "",
		debian + "/local/local_settings.d/_50_administrators.py": "OPENSTACK_KEYSTONE_ADMIN_ROLES = ['root']",
	})
	if b := site.Behavior; !b.NewDefaults || fmt.Sprint(b.Horizon, b.AdminRoles) != "[25 0 0] [root]" {
		t.Errorf("got %+v", b)
	}
}
