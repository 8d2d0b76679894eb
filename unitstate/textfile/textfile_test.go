package textfile_test

import (
	"testing"

	"portcullis/unitstate/textfile"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"é\nb\n":                        "é\nb\n",
		"\ufeffé\r\nb\r":                "é\nb\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00":  "é\n",
		"\xfe\xff\x00\xe9\x00\n":        "é\n",
		"a\x00:\x00":                    "a:",
		"a\ncr\xe9ation\n":              "f:2: the text is not UTF-8 or UTF-16; save the file as UTF-8",
		"\xff\xfea":                     "f: the UTF-16 text is cut short; save the file as UTF-8",
		"PK\x03\x04\x14\x00\x00\x00\n.": "f:1: the text is not UTF-8 or UTF-16; save the file as UTF-8",
	} {
		text, err := textfile.Decode("f", []byte(saved))
		if err != nil {
			text = []byte(err.Error())
		}
		if string(text) != want {
			t.Errorf("%q gives %q, want %q", saved, text, want)
		}
	}
}
