package textfile_test

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"portcullis/unitstate/textfile"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"é\nb\n":                        "é\nb\n",
		"\ufeffé\r\nb\r":                "é\nb\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00":  "é\n",
		"\xfe\xff\x00\xe9\x00\n":        "é\n",
		"":                              "",
		"\x00a\x00:":                    "a:",
		"\xff\xfe\x3d\xd8\x00\xde":      "😀",
		"\ufeff\ufeffa\ufffd":           "a\ufffd",
		"\ufeffcr\xe9ation":             "f:1: the text is not UTF-8 or UTF-16; save the file as UTF-8",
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

// Whatever is accepted comes out as clean text, which decodes to itself.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a\r\nb", "\xff\xfea\x00:\x00", "\x00a\x00\r", "\ufeff\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		text, err := textfile.Decode("f", saved)
		if err != nil {
			return
		}
		again, err := textfile.Decode("f", text)
		if !utf8.Valid(text) || bytes.ContainsAny(text, "\r\x00") || err != nil || !bytes.Equal(again, text) {
			t.Fatalf("decoded to %q, and then to %q, %v", text, again, err)
		}
	})
}
