package action_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"portcullis/hooks/action"
	"portcullis/hooks/toolapi"
)

// Parameters are YAML, and YAML holds JSON. So what a program writes as JSON
// must reach the charm as the same value, from an argument as from a file.
func FuzzParamsAgreeWithJSON(f *testing.F) {
	for _, seed := range []string{`"yes"`, `{"<<":{"k":[1,2.5,null,true]}}`, `"2026-01-02"`, `1e21`, `[[],{}]`, `"\t\u2028 #"`} {
		f.Add(seed)
	}
	file := filepath.Join(f.TempDir(), "params.json")
	f.Fuzz(func(t *testing.T, text string) {
		var value any
		if json.Unmarshal([]byte(text), &value) != nil || len(text) > 150 { // YAML bounds the length of a key
			return
		}
		text = encode(t, value)
		if strings.ContainsFunc(text, func(r rune) bool { return r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff }) {
			return // YAML takes these only as escapes
		}
		want := `{"a":{"b":` + text + `}}`
		if err := os.WriteFile(file, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
		for path, args := range map[string][]string{file: nil, "": {"a=gone", "a.b=" + text}} {
			params, err := action.ReadParams(path, args, false)
			if err != nil || !reflect.DeepEqual(decode(t, encode(t, params)), decode(t, want)) {
				t.Errorf("%s with the arguments %q reads as %v, %v", want, args, params, err)
			}
		}
		if params, err := action.ReadParams(file, []string{"a=" + text}, true); err != nil || params["a"] != text {
			t.Errorf("%s, taken as text, reads as %v, %v", text, params, err)
		}
	})
}

// Parameters that are complete gain nothing from a second check.
func FuzzDefaultsAreAddedOnce(f *testing.F) {
	f.Add("params: {n: {type: integer, default: 3, minimum: 1, exclusiveMinimum: true}, o: {properties: {s: {default: x}}}}", "o.t=1")
	f.Add("required: [k]\nadditionalProperties: false\nparams: {k: {enum: [a, b]}}", "k=a")
	f.Fuzz(func(t *testing.T, declaration, arg string) {
		text := "do:\n  " + strings.ReplaceAll(declaration, "\n", "\n  ")
		actions, err := action.Read("charm", func(string) ([]byte, error) { return []byte(text), nil })
		params, paramsErr := action.ReadParams("", []string{arg}, false)
		if err != nil || paramsErr != nil || actions["do"].Name == "" {
			return
		}
		complete, _, err := actions["do"].Check(params)
		if err != nil {
			return
		}
		first := decode(t, string(complete))
		for key := range decode(t, encode(t, params)) {
			if _, kept := first[key]; !kept {
				t.Errorf("%s lacks the parameter %q", complete, key)
			}
		}
		// A default need not meet its own schema, and one that is a mapping is not looked into.
		again, _, err := actions["do"].Check(first)
		if err == nil && !strings.Contains(encode(t, actions["do"].Schema), `"default":{`) && !reflect.DeepEqual(decode(t, string(again)), first) {
			t.Errorf("%s became %s", complete, again)
		}
	})
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func decode(t *testing.T, text string) (tree action.Tree) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

// The last result that an action sets is at its dotted path, whatever an earlier one put in its way.
func FuzzLastResultWins(f *testing.F) {
	f.Add("a=1", "a.b", "x=y")
	f.Add("a.b.c=1", "a.b", "")
	f.Fuzz(func(t *testing.T, earlier, path, value string) {
		task := action.Start("1", "a/0", action.Request{Enqueued: time.Now()})
		if strings.Contains(path, "=") || task.Update(toolapi.ActionUpdate{Set: []string{earlier, path + "=" + value}}) != nil {
			return
		}
		var got any = task.Results
		for key := range strings.SplitSeq(path, ".") {
			tree, _ := got.(action.Tree)
			got = tree[key]
		}
		if got != value {
			t.Errorf("%s=%s after %s gives %v", path, value, earlier, task.Results)
		}
	})
}
