package hooktool

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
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
	fromFile, err := readSettings(c.String("file"), c.Stdin)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(fromFile)) {
		if err := addValue(content, key, fromFile[key]); err != nil {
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
