package hooktool

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

const (
	// maxSecret bounds the keys and values of one revision of a secret.
	maxSecret = 1 << 20

	fileSuffix   = "#file"
	base64Suffix = "#base64"
)

// SecretContentHelp explains the arguments of every command that takes a secret's content.
const SecretContentHelp = `A key has three or more lower-case letters and digits, a letter first, and may have
single dashes between them. KEY#base64=VALUE decodes its value. Prefer KEY#file=PATH
or --file to KEY=VALUE, as every user can list a command's arguments.`

// SecretFileFlag is the flag that SecretContent reads.
func SecretFileFlag() cmdline.Flag {
	return cmdline.Flag{Name: "file", Value: "FILE", Usage: `Read keys and values from a YAML or JSON file, or from standard input for "-"`}
}

// SecretContent reads a secret's keys and values from args and then from --file,
// which wins, as in Juju. Its errors are usage errors.
func SecretContent(c *cmdline.Call, args []string) (unitstate.SecretContent, error) {
	content, err := secretContent(c, args)
	if err != nil {
		return nil, &cmdline.UsageError{Err: err}
	}
	return content, nil
}

func secretContent(c *cmdline.Call, args []string) (unitstate.SecretContent, error) {
	content := unitstate.SecretContent{}
	for _, arg := range args {
		// The "=" of a stray value in base64 is its padding, and what comes before is no key.
		key, value, ok := strings.Cut(arg, "=")
		if !ok || key == "" || strings.Trim(value, "=") == "" {
			return nil, fmt.Errorf("key value %q not valid", arg)
		}
		key, inFile := strings.CutSuffix(key, fileSuffix)
		if inFile {
			data, err := readValue(value)
			if err != nil {
				return nil, fmt.Errorf("reading content for secret key %q: %w", key, diag.Unreadable(value, err))
			}
			value = string(data)
		}
		if err := addValue(content, key, value); err != nil {
			return nil, err
		}
	}
	if c.String("file") != "" {
		if err := addFile(content, c); err != nil {
			return nil, err
		}
	}
	size := 0
	for key, value := range content {
		size += len(key) + len(value)
	}
	if size > maxSecret {
		return nil, fmt.Errorf("secret content too large: the limit is %s; keep a key in the secret, and the rest encrypted elsewhere", diag.Size(maxSecret))
	}
	return content, nil
}

// addFile adds the keys and values of --file. YAML gives a meaning to characters
// that a password may start with, so it refuses a value that came out empty for that.
func addFile(content unitstate.SecretContent, c *cmdline.Call) error {
	const quote = "put each value in quotes"
	file, text, err := textfile.ReadArgument(c.String("file"), c.Stdin, maxSettingsFile)
	if err != nil {
		return err
	}
	var problems diag.Problems
	document := yamlnode.Document(file, text, &problems)
	if len(problems) > 0 { // The parser's own words may quote a value.
		return diag.Problem{File: file, Line: problems[0].Line, Cause: "it is not one valid YAML document", Fix: quote}
	}
	for _, pair := range document.Pairs() {
		value := pair.Value.Text()
		if value == "" && pair.Value.Raw().ShortTag() != "!!str" {
			pair.Value.Fail(fmt.Sprintf("key %q has no value", pair.Name), quote)
		}
		problems.Add(addValue(content, pair.Name, value))
	}
	return problems.Err()
}

// readValue returns a file's bytes as they are, or enough of them to be over the limit.
func readValue(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, 2*maxSecret))
}

func addValue(content unitstate.SecretContent, key, value string) (err error) {
	key, encoded := strings.CutSuffix(key, base64Suffix)
	if !isDashedWord(key) || key[0] < 'a' || strings.Contains(key, "--") || len(key)-strings.Count(key, "-") < 3 {
		return fmt.Errorf("key %q not valid", key)
	}
	if content[key] = []byte(value); encoded {
		if content[key], err = base64.StdEncoding.DecodeString(value); err != nil {
			return fmt.Errorf("the value of %q is not base64: %w", key, err)
		}
	}
	return nil
}
