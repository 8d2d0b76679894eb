package horizon

import (
	"bytes"
	_ "embed"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/probe"
)

// DropInName is the file in local_settings.d that points Horizon at the
// overrides. It sorts after every usual name, so that no other file can undo it.
const DropInName = "zz_portcullis_policy.py"

//go:embed read_settings.py
var readSettingsScript string

// Settings are what Horizon's settings say about policy. The maps are keyed by service.
type Settings struct {
	Path       string              `json:"path"`        // POLICY_FILES_PATH
	Files      map[string]string   `json:"files"`       // POLICY_FILES
	Defaults   map[string]string   `json:"defaults"`    // DEFAULT_POLICY_FILES
	Dirs       map[string][]string `json:"dirs"`        // POLICY_DIRS
	AdminRoles []string            `json:"admin-roles"` // OPENSTACK_KEYSTONE_ADMIN_ROLES
	// Unchecked says that POLICY_CHECK_FUNCTION is empty, so that Horizon asks no rule.
	Unchecked bool `json:"unchecked,omitempty"`
	// Skipped says why Horizon passes over some files of local_settings.d, which raise.
	Skipped []string `json:"skipped"`
}

// settingsQuestion is what read_settings.py is told.
type settingsQuestion struct {
	Root     string   `json:"root"`
	Package  string   `json:"package"`
	File     string   `json:"file"`
	Snippets []string `json:"snippets"`
	Ignore   []string `json:"ignore"`
	Stock    struct {
		Path       string              `json:"POLICY_FILES_PATH"`
		Files      map[string]string   `json:"POLICY_FILES"`
		Defaults   map[string]string   `json:"DEFAULT_POLICY_FILES"`
		Dirs       map[string][]string `json:"POLICY_DIRS"`
		AdminRoles []string            `json:"OPENSTACK_KEYSTONE_ADMIN_ROLES"`
		Check      string              `json:"POLICY_CHECK_FUNCTION"`
	} `json:"stock"`
}

// StockSettings returns the settings of this Horizon as it is packaged.
func (i Installation) StockSettings() Settings {
	s := Settings{
		Path: i.ConfDir, Files: map[string]string{}, Defaults: map[string]string{}, AdminRoles: []string{"admin"},
		Dirs: map[string][]string{"compute": {"nova_policy.d"}, "volume": {"cinder_policy.d"}},
	}
	for _, service := range servicesIn(i.packaged) {
		// The JSON layout had orchestration built in. Now a plug-in's snippet names it.
		if _, core := enforcer.Find(enforcer.Core(), service.Name); core || service.Project == "heat" {
			if s.Files[service.Name] = service.File; service.Defaults != "" {
				s.Defaults[service.Name] = service.Defaults
			}
		}
	}
	return s
}

// Settings asks Python for the site's settings, as they are without the files
// that the reader ignores.
func (i Installation) Settings() (Settings, error) {
	r, stock := i.reader, i.StockSettings()
	snippets, err := i.snippets(i.SettingsDir, 0)
	if err != nil {
		return Settings{}, err
	}
	question := settingsQuestion{
		Root: strings.TrimSuffix(r.Root.Dir(), "/"), Package: i.pkg, File: i.SettingsFile, Snippets: snippets, Ignore: r.Ignored(),
	}
	question.Stock.Path, question.Stock.Files, question.Stock.Defaults = stock.Path, stock.Files, stock.Defaults
	question.Stock.Dirs, question.Stock.AdminRoles, question.Stock.Check = stock.Dirs, stock.AdminRoles, "openstack_auth.policy.check"
	script := probe.Script{
		Source: readSettingsScript,
		Inputs: append([]string{i.SettingsDir + "/", i.pkg + "/settings.py", i.pkg + "/defaults.py", i.pkg + "/local/"}, snippets...),
	}
	if !r.Ignores(i.SettingsFile) {
		script.Inputs = append(script.Inputs, i.SettingsFile)
	}
	// Under another root Horizon is not imported, and the answer comes too quickly to be worth a file.
	if question.Root == "" {
		script.Name = "horizon-settings"
	}
	return probe.Ask[Settings](r, script, question)
}

// snippets lists the Python files below dir, in the order that Horizon runs them.
func (i Installation) snippets(dir string, depth int) ([]string, error) {
	names, err := i.reader.List(dir)
	files, below := []string{}, []string{}
	for _, name := range names {
		file := path.Join(dir, name)
		if info, statErr := i.reader.Stat(file); statErr == nil && info.IsDir() && depth < maxTreeDepth {
			more, _ := i.snippets(file, depth+1) // Horizon too passes over a folder that it cannot list.
			below = append(below, more...)
		} else if path.Ext(name) == ".py" {
			files = append(files, file)
		}
	}
	return append(files, below...), err
}

// HasDropIn reports whether the settings hold the code that points Horizon at
// staged overrides, in the drop-in or in a file that a charm rendered.
func (i Installation) HasDropIn() bool {
	root := i.reader.Root // These are files that Portcullis writes, so they are not watched.
	if _, err := root.Stat(path.Join(i.SettingsDir, DropInName)); err == nil {
		return true
	}
	snippets, _ := i.snippets(i.SettingsDir, 0) // Settings reports the error.
	return slices.ContainsFunc(append(snippets, i.SettingsFile), func(file string) bool {
		text, _ := root.ReadFile(file)
		return bytes.Contains(text, []byte("Enforcer.load_rules = "))
	})
}

// SnippetsAfterDropIn lists the files that Horizon runs after the drop-in, and
// that mention a policy setting, so that they could undo it.
func (i Installation) SnippetsAfterDropIn() []string {
	snippets, _ := i.snippets(i.SettingsDir, 0) // Settings reports the error.
	var late []string
	for _, file := range snippets {
		if path.Dir(file) == i.SettingsDir && path.Base(file) < DropInName {
			continue
		}
		if text, _ := i.reader.ReadFile(file); bytes.Contains(text, []byte("POLICY_FILES")) || bytes.Contains(text, []byte("POLICY_DIRS")) {
			late = append(late, file)
		}
	}
	return late
}
