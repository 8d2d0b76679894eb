package overrides

import (
	"fmt"
	"strconv"
	"strings"

	"portcullis/overrides/horizon"
	"portcullis/render/jinja"
)

// settings returns the Python that points Horizon at the tree. It adds to the
// maps that are already set, so that plug-ins and operators keep their entries.
// With keepFiles, a main file that is already named is not replaced either.
func settings(p horizon.Policies, keepFiles bool) string {
	var files, defaults, dirs strings.Builder
	for _, s := range p.Services {
		// Go's ASCII quoting is also Python's.
		name := strconv.QuoteToASCII(s.Name)
		fmt.Fprintf(&files, "    %s: %+q,\n", name, s.File)
		fmt.Fprintf(&dirs, "    %s: [%+q],\n", name, s.Dir)
		if s.Defaults != "" {
			fmt.Fprintf(&defaults, "    %s: %+q,\n", name, s.Defaults)
		}
	}
	merged := func(setting, entries string, oursLast bool) string {
		theirs := fmt.Sprintf("    **globals().get(%q, {}),\n", setting)
		if oursLast {
			return setting + " = {\n" + theirs + entries + "}\n"
		}
		return setting + " = {\n" + entries + theirs + "}\n"
	}
	text := fmt.Sprintf("POLICY_FILES_PATH = %q\n", TreePath) + merged("POLICY_FILES", files.String(), !keepFiles)
	if defaults.Len() > 0 {
		text += merged("DEFAULT_POLICY_FILES", defaults.String(), false)
	}
	return text + `_earlier_dirs = globals().get("POLICY_DIRS", {})
POLICY_DIRS = {
` + dirs.String() + `}
for _service, _dirs in _earlier_dirs.items():
    _ours = POLICY_DIRS.get(_service, [])
    POLICY_DIRS[_service] = [d for d in _dirs if d not in _ours] + _ours
`
}

// dropIn is the settings file for a Horizon with no charm. Pointing Horizon at
// a folder that is not there would drop every rule, and so allow everything.
func dropIn(p horizon.Policies) []byte {
	body := strings.TrimSuffix(settings(p, true), "\n")
	return fmt.Appendf(nil, `# Written by "portcullis overrides apply"; "portcullis overrides clear" removes it.
import os

if os.path.isdir(%q):
    %s
`, TreePath, strings.ReplaceAll(body, "\n", "\n    "))
}

// policyVariable is what a charm's settings template sees as "policy".
func policyVariable(p horizon.Policies) jinja.Value {
	files, defaults, dirs := jinja.NewDict(), jinja.NewDict(), jinja.NewDict()
	for _, s := range p.Services {
		files.Set(s.Name, jinja.String(s.File))
		dirs.Set(s.Name, jinja.Strings([]string{s.Dir}))
		if s.Defaults != "" {
			defaults.Set(s.Name, jinja.String(s.Defaults))
		}
	}
	return jinja.NewDict().Set("path", jinja.String(TreePath)).Set("settings", jinja.String(settings(p, false))).
		Set("files", files).Set("default_files", defaults).Set("dirs", dirs)
}
