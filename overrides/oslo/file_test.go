package oslo

import (
	"encoding/binary"
	"maps"
	"strings"
	"testing"
	"unicode/utf16"
)

func entries(f *File) map[string]string {
	got := map[string]string{}
	for _, rule := range f.Rules {
		got[rule.Name] = rule.Text
	}
	return got
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	const clean, want = "a:b: role:x or role:y\nc: '!'\n", `"a:b": "role:x or role:y"` + "\n" + `"c": "!"` + "\n"
	const asJSON = "{\n\t\"c\": \"!\",\n\t\"a:b\": \"role:x or role:y\"\n}"
	for _, text := range []string{
		clean, want, asJSON, "\ufeff" + clean, "\ufeff" + asJSON, strings.ReplaceAll(clean, "\n", "\r\n\r\n"), strings.TrimSpace(clean),
		inUTF16(binary.LittleEndian, "\ufeff"+clean), inUTF16(binary.BigEndian, "\ufeff"+asJSON),
		"# cr\u00e9ation\n" + clean, "# cr\xe9ation\n" + clean, "---\n" + clean + "---\n", "%YAML 1.2\n---\n" + clean + "...\n", clean + clean,
		"# why\n%YAML 1.2\n---\n" + clean,
		strings.ReplaceAll(clean, "\n", "\t\n\t\n"), strings.ReplaceAll(clean, "\n", " \t\n\t\n") + "---", strings.ReplaceAll(clean, ": ", ":\t"),
		"a:b: role:x or role:y # why\n  # more\nc: '!'",
		"a:b: role:x\n  or role:y\nc: \"\\x21\"\n", "  a:b: >-\n    role:x\n    or role:y\n  c: !!str '!'\n",
		"{a:b: 'role:x or role:y', c: '!',}", "a:b: &n role:x or role:y\nc: '!'\na:b: *n\n",
	} {
		f, err := ReadFile("x", []byte(text))
		if got := string(Marshal(f.Rules)); err != nil || len(f.Problems) > 0 || got != want {
			t.Errorf("%q: got %q, %v, %v", text, got, f.Problems, err)
		}
	}
}

func TestValuesThatAreNotText(t *testing.T) {
	for value, want := range map[string]struct{ what, taken string }{
		"":                {`is empty, which oslo.policy takes for "allow everyone"`, "@"},
		"~":               {"is null, which", "@"},
		"!":               {`is a "!" without quotes, which`, "@"},
		"! # nobody":      {`is a "!" without quotes, which`, "@"},
		"&n !":            {`is a "!" without quotes, which`, "@"},
		"! role:a":        {`marked with a "!" that YAML drops`, "role:a"},
		"!role:a":         {`is the YAML tag "!role:a"`, "!"},
		"!!null x":        {`is the YAML tag "!!null"`, "!"},
		"no":              {"is a boolean, which", "@"},
		"Off":             {"is a boolean, which", "@"},
		"true":            {"is a boolean;", "!"},
		"0":               {"is a number, which", "@"},
		"1:30":            {"is a number;", "!"},
		"2001-01-01":      {"is a date;", "!"},
		"|":               {"is an empty block, which", "@"},
		"[]":              {"is a list, which", "@"},
		"{}":              {"is a mapping, which", "@"},
		"{b: c}":          {"is a mapping;", "!"},
		"[[a:b, c:d], e]": {`is a list; write it as text: "a:b and c:d or e"`, "a:b and c:d or e"},
	} {
		f, err := ReadFile("x", []byte("\"\u00e9\": '@'\nprobe: "+value+"\n"))
		if err != nil || len(f.Problems) != 1 || entries(f)["probe"] != want.taken ||
			!strings.HasPrefix(f.Problems.Error(), `x:2: rule "probe" `) || !strings.Contains(f.Problems.Error(), want.what) {
			t.Errorf("%q: got %v, %v, %v; want %v", value, entries(f), f.Problems, err, want)
		}
	}
}

func TestFaultyFiles(t *testing.T) {
	for text, want := range map[string]string{
		"a: \"x\n":                              "invalid YAML",
		"a: @\n":                                `x:1: rule "a": invalid YAML: found character that cannot start any token; put "@" in double quotes`,
		"a: x:y\nb: role: c\n":                  `x:2: rule "b": invalid YAML: mapping values are not allowed in this context; put the rule in double quotes`,
		"a: x:y\nb: *c\n":                       `x:2: rule "b": invalid YAML: unknown anchor`,
		`a: "x:\/"`:                             `x:1: rule "a": invalid YAML: found unknown escape character; write the character itself`,
		"a: x:y\n\tb: x:y\n":                    `: invalid YAML: found a tab`,
		"- a\n":                                 "x:1: it is not a mapping",
		"Read me.\n":                            "x:1: it is not a mapping",
		"a: x:y\n---\nb: x:y\n":                 "x:3: the file has a second document",
		"a: x:y\nb: role:caf\xe9\n":             "x:2: the text is not UTF-8",
		"a: '!'\n\na: '@'\n":                    `x:3: rule "a" has another value on line 1`,
		"{\"a\": \"!\",\n\"a\": \"@\"}":         `x:2: rule "a" has another value on line 1`,
		"{\"a\": \"!\",\n\n\"b\":\n null}":      `x:3: rule "b" is null, which`,
		"on: '@'\n":                             `x:1: rule name "on" is a boolean`,
		"<<: {a: '@'}\n":                        `x:1: rule name "<<" is a special YAML key`,
		"'': '@'\n":                             `x:1: rule name "" has 0 bytes`,
		strings.Repeat("n", 256) + ": role:a\n": "has 256 bytes",
	} {
		f, err := ReadFile("x", []byte(text))
		f.Problems.Add(err)
		if len(f.Problems) != 1 || !strings.Contains(f.Problems.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, f.Problems, want)
		}
	}
}

func TestBrokenJSONIsCalledJSON(t *testing.T) {
	_, err := ReadFile("x.JSON", []byte("{\n\"a\": \"@\"\n\"b\": \"!\"\n}"))
	if err == nil || !strings.HasPrefix(err.Error(), "x.JSON:3: invalid JSON") {
		t.Errorf("got %v", err)
	}
}

func TestMarshalWritesASCII(t *testing.T) {
	got := string(Marshal([]Rule{{Name: "\u00e9", Text: "role:\U0001F600\t\"\\\x1c\n"}}))
	if want := `"\u00e9": "role:\U0001f600\t\"\\\x1c\n"` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReadDefaults(t *testing.T) {
	got, err := ReadDefaults("d", []byte("- {name: a, check_str: '', deprecated_rule: null}\n- {name: b, check_str: '!', deprecated_rule: {name: c, check_str: '@'}}\n"))
	if err != nil || len(got) != 2 || got[0].Old.Name != "" || got[1].Text != "!" || got[1].Line != 2 || got[1].Old.Name != "c" || got[1].Old.Text != "@" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ReadDefaults("d", []byte("name: a\n")); err == nil {
		t.Error("a mapping was taken for a list of defaults")
	}
}

// What Marshal writes reads back.
func FuzzReadFile(f *testing.F) {
	f.Add("---\n# c\na:b: role:x or (y:z) # why\n'c': \"!\"\t\n")
	f.Add(`{"a": "\ud83d\ude00", "b": [["x:y"]]}`)
	f.Add("a: &n >\n  x\nb: *n\nc: ! d\n")
	f.Fuzz(func(t *testing.T, data string) {
		file, err := ReadFile("x", []byte(data))
		if err != nil {
			return
		}
		again, err := ReadFile("x", Marshal(file.Rules))
		if err != nil || len(again.Problems) > 0 || !maps.Equal(entries(again), entries(file)) {
			t.Fatalf("%q came back as %q, %v", entries(file), entries(again), err)
		}
	})
}

func TestOnlyAFileWithOneRuleToALineMayBeVeryLong(t *testing.T) {
	for line, want := range map[string]bool{"a: role:b\n": true, "a: [b, c]\n": false} {
		text := strings.Repeat(line, maxFileValues+1)
		if got := fits([]byte(text), countMarks([]byte(text))); got != want {
			t.Errorf("a long file of %q fits: %t", line, got)
		}
	}
}
