package overrides

import (
	"fmt"
	"strings"

	"portcullis/render/jinja"
)

// settingsFormat does nothing if the tree is missing: pointing Horizon at a
// folder that is not there drops every rule, and so allows everything. It adds
// to the maps that are set already, so that plug-ins keep their entries.
const settingsFormat = `import os

if os.path.isdir(%[1]q):
    POLICY_FILES_PATH = %[1]q
    POLICY_FILES = {
%[2]s        **globals().get("POLICY_FILES", {}),
%[3]s    }
    DEFAULT_POLICY_FILES = {
%[4]s        **globals().get("DEFAULT_POLICY_FILES", {}),
    }
    _earlier_dirs = globals().get("POLICY_DIRS", {})
    POLICY_DIRS = {
%[5]s    }
    for _service, _dirs in _earlier_dirs.items():
        _ours = POLICY_DIRS.get(_service, [])
        POLICY_DIRS[_service] = [d for d in _dirs if d not in _ours] + _ours

    # oslo.policy lists a folder and then reads its files, so it raises if the
    # tree is swapped in between. Reading everything again fixes that. It also
    # drops the old rules first, so other threads must wait for the new ones.
    def _retrying(load):
        import threading
        loading = threading.RLock()

        def load_rules(self, force_reload=False):
            with loading:
                for _ in range(3):
                    try:
                        return load(self, force_reload)
                    except (OSError, TypeError, KeyError):
                        force_reload = True
                return load(self, True)
        return load_rules

    try:
        from oslo_policy.policy import Enforcer as _Enforcer
        _Enforcer.load_rules = _retrying(_Enforcer.load_rules)
    except ImportError:
        pass
`

// settings returns the Python that points Horizon at the tree. Only the main
// files that a charm chose replace ones that are already named.
func (s *stage) settings() string {
	var usual, chosen, defaults, dirs strings.Builder
	for _, service := range s.base.Services {
		files := &usual
		for name := range s.next.MainFiles {
			if service.Is(name) {
				files = &chosen
			}
		}
		// Go's ASCII quoting is also Python's.
		fmt.Fprintf(files, "        %+q: %+q,\n", service.Name, service.File)
		fmt.Fprintf(&dirs, "        %+q: [%+q],\n", service.Name, service.Dir)
		if service.Defaults != "" {
			fmt.Fprintf(&defaults, "        %+q: %+q,\n", service.Name, service.Defaults)
		}
	}
	return fmt.Sprintf(settingsFormat, TreePath, &usual, &chosen, &defaults, &dirs)
}

// dropIn is the settings file for a Horizon with no charm.
func (s *stage) dropIn() []byte {
	return []byte(`# Written by "portcullis overrides apply"; "portcullis overrides clear" removes it.` + "\n" + s.settings())
}

// variable is what a charm's settings template sees as "policy".
func (s *stage) variable() jinja.Value {
	files, defaults, dirs := jinja.NewDict(), jinja.NewDict(), jinja.NewDict()
	for _, service := range s.base.Services {
		files.Set(service.Name, jinja.String(service.File))
		dirs.Set(service.Name, jinja.Strings([]string{service.Dir}))
		if service.Defaults != "" {
			defaults.Set(service.Name, jinja.String(service.Defaults))
		}
	}
	return jinja.NewDict().Set("path", jinja.String(TreePath)).Set("settings", jinja.String(s.settings())).
		Set("files", files).Set("default_files", defaults).Set("dirs", dirs)
}
