package cmdline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate/disk"
)

// The names of output formats.
const (
	Tabular = "tabular"
	Smart   = "smart"
	JSON    = "json"
	YAML    = "yaml"
)

// FormatFlag is --format for a report: an aligned table by default, or JSON or YAML.
func FormatFlag() Flag { return FormatFlagOf(Tabular, JSON, YAML) }

// FormatFlagOf is --format with the given formats, of which the first is the default.
func FormatFlagOf(formats ...string) Flag {
	return Flag{Name: "format", Value: "FORMAT", Default: formats[0], Choices: formats, Usage: "Output format",
		Check: func(format string) error {
			if !slices.Contains(formats, format) {
				return fmt.Errorf("unknown format %q", format)
			}
			return nil
		}}
}

// OutputFlag is -o, which sends what Print prints to a file.
func OutputFlag() Flag {
	return Flag{Name: "output", Aliases: []string{"o"}, Value: "FILE", Usage: "Write the output to FILE"}
}

// Print writes value in the format that --format names; it needs both json and
// yaml tags, and lists that are empty rather than nil. For any other format,
// text is called to write it for people; with no text, that too is YAML.
func Print[T any](c *Call, value T, text func(*Page)) error {
	var out bytes.Buffer
	var err error
	switch format := c.String("format"); {
	case format == JSON:
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(value)
	case format == YAML, text == nil:
		err = WriteYAML(&out, value)
	default:
		page := &Page{out: &out, paint: func(colour Colour, s string) string {
			if c.String("output") != "" {
				return s
			}
			return paint(c.Process.Stdout, c.Env, colour, s)
		}}
		text(page)
		page.endTable()
	}
	if err != nil {
		return err
	}
	return c.Output(out.Bytes())
}

// Output writes text as it is, to standard output or to the file that -o
// names. It waits for the reader, so the caller must hold no lock.
func (c *Call) Output(text []byte) (err error) {
	if file := c.String("output"); file != "" {
		err = os.WriteFile(file, text, 0o666) // the user's umask decides, as with ">"
	} else {
		err = c.Stdout.WriteNow(text)
	}
	if err != nil {
		return fmt.Errorf("cannot write the output: %w%s", err, disk.Fix(err))
	}
	return nil
}

// WriteYAML writes one document laid out as Juju's are: two spaces, with a
// list's dashes at the indent of its key.
func WriteYAML[T any](w io.Writer, value T) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return encoder.Close()
}
