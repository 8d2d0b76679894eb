package oslo

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// A service's defaults arrive as JSON, one to a line, and come back as they were.
func FuzzDumpedDefaultsComeBack(f *testing.F) {
	f.Add("identity:get_user", "role:reader and project_id:%(project_id)s", "null", "", "system")
	f.Add("007", "'a':%(b)s\tor\n@", "~", "!", "yes")
	f.Fuzz(func(t *testing.T, name, check, oldName, oldCheck, scope string) {
		all := strings.Join([]string{name, check, oldName, oldCheck, scope}, " ")
		if name == "" || !utf8.ValidString(all) || strings.ContainsFunc(all, func(r rune) bool { return r > '~' && !unicode.IsPrint(r) }) {
			return // YAML takes some characters only as escapes
		}
		type object = map[string]any
		record, _ := json.Marshal(object{
			"name": name, "check_str": check, "scope_types": []string{scope}, "operations": []object{{"path": check}},
			"deprecated_rule": object{"name": oldName, "check_str": oldCheck},
		})
		text := `[{"name": "base", "check_str": "", "operations": [], "deprecated_rule": null},` + "\n" + string(record) + "]\n"
		got, err := ReadDefaults("f", []byte(text))
		if err != nil || len(got) != 2 || !got[0].Base {
			t.Fatalf("%s reads as %+v, %v", text, got, err)
		}
		if d := got[1]; d.Name != name || d.Text != check || d.Line != 2 || d.Old.Name != oldName || d.Old.Text != oldCheck || d.Base || !slices.Equal(d.Scopes, []string{scope}) {
			t.Errorf("%s reads as %+v", record, d)
		}
	})
}
