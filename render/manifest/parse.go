package manifest

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"portcullis/render/jinja"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

const (
	defaultMode = 0o644
	maxTimeout  = time.Hour
)

func (m *Manifest) parse(data []byte, problems *diag.Problems) {
	top := yamlnode.Document(FileName, data, problems).Fields(
		"files", "services", "overrides", "release", "fallback-templates", "variables")

	m.Services = map[string]Service{}
	for _, pair := range top["services"].Pairs() {
		if !isWord(pair.Name, "-_.@:") {
			pair.Key.Fail(fmt.Sprintf("%q is not the name of a systemd service", pair.Name), "write it as systemctl takes it, such as apache2")
		}
		m.Services[pair.Name] = parseService(pair.Value)
	}
	for _, node := range top["files"].List() {
		m.parseFile(node)
	}
	if node := top["overrides"]; node.Present() {
		m.parseOverrides(node)
	}
	m.release = parseText(top["release"], func(name string) error {
		_, err := findRelease(name)
		return err
	})
	for _, node := range top["fallback-templates"].List() {
		if folder := parseInside(node, "the charm"); folder != "" {
			m.fallbacks = append(m.fallbacks, folder)
		}
	}
	for _, pair := range top["variables"].Pairs() {
		if err := ValidKey(pair.Name); err != nil {
			pair.Key.Fail(err.Error(), "")
		}
		m.variables = append(m.variables, variable{underscored(pair.Name), parseExpression(pair.Value), pair.Key.Line()})
	}
}

func (m *Manifest) parseFile(node yamlnode.Node) {
	if !node.IsMap() {
		node.Fail("an entry of files is not a mapping", "write it as - path: /etc/example.conf")
		return
	}
	fields := node.Fields("path", "template", "owner", "group", "mode", "services", "when")
	f := File{
		Owner: parseAccount(fields["owner"]),
		Group: parseAccount(fields["group"]),
		Mode:  parseMode(fields["mode"]),
		line:  node.Line(),
	}
	if fields["path"].IsNull() {
		node.Fail("the file has no path", "add one, such as path: /etc/example.conf")
	} else if f.Path = m.parsePath(fields["path"]); f.Path != "" {
		f.Template = path.Base(f.Path)
	}
	if template := fields["template"]; !template.IsNull() {
		f.Template, f.line = parseInside(template, "the templates folder"), template.Line()
	}
	if when := fields["when"]; when.Present() {
		f.when = parseExpression(when)
	}
	for _, service := range fields["services"].List() {
		name := service.Text()
		if _, ok := m.Services[name]; !ok {
			service.Fail(fmt.Sprintf("the service %q is not under services", name), addOrUse(name, slices.Sorted(maps.Keys(m.Services))))
		} else if !slices.Contains(f.Services, name) {
			f.Services = append(f.Services, name)
		}
	}
	m.Files = append(m.Files, f)
}

// addOrUse returns the fix for a name that is not declared.
func addOrUse(name string, declared []string) string {
	return diag.SuggestOr(name, slices.Sorted(slices.Values(declared)), "add it there")
}

// parsePath returns "" if node is not a path for one more file.
func (m *Manifest) parsePath(node yamlnode.Node) string {
	typed := node.Text()
	clean := path.Clean(typed)
	switch {
	case strings.Contains(typed, "{{") || strings.Contains(typed, "{%"):
		node.Fail(fmt.Sprintf("the path %q cannot hold template tags", typed), "write a fixed path")
	case !path.IsAbs(typed):
		node.Fail(fmt.Sprintf("the path %q is not absolute", typed), `start it with "/"`)
	case strings.HasSuffix(typed, "/") || clean == "/":
		node.Fail(fmt.Sprintf("the path %q is a folder", typed), "add the file's name")
	case slices.Contains(strings.Split(typed, "/"), "..") || strings.ContainsFunc(typed, unicode.IsControl):
		node.Fail(fmt.Sprintf(`the path %q has ".." or a control character`, typed), "write it plainly")
	default:
		for _, f := range m.Files {
			if f.Path != "" && (strings.HasPrefix(clean+"/", f.Path+"/") || strings.HasPrefix(f.Path, clean+"/")) {
				node.Fail(fmt.Sprintf("the path %q clashes with the earlier %q", typed, f.Path), "give each file a path of its own")
				return ""
			}
		}
		return clean
	}
	return ""
}

// parseInside reads a relative path that must stay inside a folder, or returns "".
func parseInside(node yamlnode.Node, folder string) string {
	name, ok := inside(node.Text())
	if !ok {
		node.Fail(fmt.Sprintf("%q is not inside %s", node.Text(), folder), `write a relative path with no ".."`)
	}
	return name
}

func parseAccount(node yamlnode.Node) string {
	name := node.Text()
	if name != "" && !isWord(name, "-_.$@") {
		node.Fail(fmt.Sprintf("%q is not a user or group", name), "write one name or number; owner and group are separate keys")
	}
	return name
}

// isWord reports whether text is made of ASCII letters, digits and the given
// marks, and could not be taken for a flag.
func isWord(text, marks string) bool {
	return text != "" && text[0] != '-' && !strings.ContainsFunc(text, func(c rune) bool {
		return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(marks, c)
	})
}

// parseMode reads octal, with or without a leading 0, as chmod does.
func parseMode(node yamlnode.Node) fs.FileMode {
	if node.IsNull() {
		return defaultMode
	}
	digits := strings.TrimPrefix(strings.ToLower(node.Text()), "0o")
	mode, err := strconv.ParseUint(digits, 8, 9)
	if err != nil || len(digits) < 3 {
		node.Fail(fmt.Sprintf("the mode %q is not three octal digits", node.Text()), "write it like 0640")
	}
	return fs.FileMode(mode)
}

func parseExpression(node yamlnode.Node) *jinja.Expression {
	if node.IsMap() || node.IsList() || strings.HasPrefix(node.Text(), "{{") {
		node.Fail("an expression is written without braces", `remove "{{" and "}}", and quote it if it starts with a bracket`)
		return nil
	}
	source := node.Text()
	e, err := jinja.ParseExpression(source)
	if err != nil {
		node.Fail(fmt.Sprintf("in the expression %q: %s", source, err), "")
	}
	return e
}

// parseText reads a value that may be a template. If it is a fixed text,
// check is called on it now.
func parseText(node yamlnode.Node, check func(string) error) text {
	t := text{source: node.Text(), line: node.Line()}
	if t.isFixed() {
		if err := check(t.source); err != nil {
			node.Fail(err.Error(), "")
		}
	}
	for _, fault := range jinja.Check(jinja.Source{Text: t.source}, noTemplates) {
		node.Fail(fault.Message, "")
	}
	return t
}

func parseService(node yamlnode.Node) Service {
	fields := node.Fields("check", "on-change", "url", "timeout")
	s := Service{url: parseText(fields["url"], checkURL), Timeout: parseTimeout(fields["timeout"])}
	s.URL = s.url.source
	if check := fields["check"]; check.IsList() {
		if s.Check = check.Texts(); len(s.Check) > 0 && s.Check[0] == "" {
			check.Fail("the check names no program", "put the program first")
		}
	} else if command := check.Text(); command != "" {
		s.Check = []string{"sh", "-c", command}
	}
	switch how := fields["on-change"]; strings.ToLower(how.Text()) {
	case "", "reload":
	case "restart":
		s.Restart = true
	default:
		how.Fail(fmt.Sprintf("on-change cannot be %q", how.Text()), "write reload or restart")
	}
	return s
}

func checkURL(url string) error {
	scheme, rest, _ := strings.Cut(url, "://")
	known := strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")
	if url != "" && (!known || rest == "" || rest[0] == '/' || strings.ContainsFunc(url, func(c rune) bool { return c <= ' ' })) {
		return fmt.Errorf("%q is not an HTTP URL; write it like http://127.0.0.1:80/health", url)
	}
	return nil
}

// parseTimeout reads a duration; a bare number is seconds.
func parseTimeout(node yamlnode.Node) time.Duration {
	if node.IsNull() {
		return 0
	}
	typed := strings.ToLower(strings.ReplaceAll(node.Text(), " ", ""))
	if strings.Trim(typed, "0123456789.") == "" {
		typed += "s"
	}
	timeout, err := time.ParseDuration(typed)
	if err != nil || timeout <= 0 || timeout > maxTimeout {
		node.Fail(fmt.Sprintf("the timeout %q is not a duration of up to an hour", node.Text()), "write it like 30s or 2m")
	}
	return timeout
}

func (m *Manifest) parseOverrides(node yamlnode.Node) {
	fields := node.Fields("option", "resource", "settings", "allow-protected", "policy-files")
	required := func(key, example string) string {
		value := fields[key].Text()
		if value == "" {
			node.Fail(fmt.Sprintf("overrides has no %s", key), fmt.Sprintf("add it, such as %s: %s", key, example))
		}
		return value
	}
	m.Overrides = &Overrides{
		Option:         required("option", "use-policyd-override"),
		Resource:       required("resource", "policyd-override"),
		AllowProtected: fields["allow-protected"].Bool(),
		PolicyFiles:    map[string]string{},
		optionLine:     fields["option"].Line(),
		resourceLine:   fields["resource"].Line(),
	}
	if settings := required("settings", "/etc/openstack-dashboard/local_settings.py"); settings != "" {
		m.Overrides.Settings = path.Clean(settings)
		paths := make([]string, len(m.Files))
		for i, f := range m.Files {
			paths[i] = f.Path
		}
		if !slices.Contains(paths, m.Overrides.Settings) {
			fields["settings"].Fail(fmt.Sprintf("%q is not a path under files", settings), addOrUse(settings, paths))
		}
	}
	services := []string{"compute", "identity", "image", "network", "orchestration", "volume"}
	files := fields["policy-files"].Fields(services...)
	for _, service := range services {
		if file := files[service]; file.Present() {
			m.Overrides.PolicyFiles[service] = parseInside(file, "the staged policy folder")
		}
	}
}
