package rulespec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/spool"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

// listKey tells one list from another: by its path or, for one that is written
// out in a policy file, by that file and its name there.
type listKey struct{ path, name string }

// Lists reads the lists that a policy file holds. In that file, a rule that names
// one gets it in place of a list file. A list is its lines, or a mapping of its
// "addresses" and the "file" that they came from.
func (r *Reader) Lists(node yamlnode.Node) {
	for _, pair := range node.Pairs() {
		key, name, lines := listKey{node.File(), pair.Name}, pair.Name, pair.Value
		if _, taken := r.lists[key]; taken {
			pair.Key.Fail(fmt.Sprintf("the file already has a list %q", pair.Name), "rename one of them")
		}
		if lines.IsMap() {
			fields := Fields(lines, "file", "addresses")
			name, lines = cmp.Or(fields["file"].Text(), name), fields["addresses"]
		}
		r.addList(key, name, &listParser{file: node.File(), line: pair.Key.Line()}, strings.Join(lines.Texts(), "\n"))
	}
}

// list returns the list that the node names, or nil if it cannot be used.
// A relative path starts from the folder of the file that names it.
func (r *Reader) list(node yamlnode.Node) *policy.List {
	name := strings.TrimSpace(node.Text())
	if name == "" {
		node.Fail("the name of a list file is blank", "fill it in or remove it")
		return nil
	}
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(node.File()), name)
	}
	for _, key := range []listKey{{node.File(), name}, {path: path}} {
		if list, known := r.lists[key]; known {
			return list
		}
	}

	text, err := readListFile(path)
	if err == nil {
		return r.addList(listKey{path: path}, name, &listParser{file: path}, string(text))
	}
	if problem, ok := errors.AsType[diag.Problem](err); ok && problem.Err != nil {
		if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(name) {
			problem.Fix += ", which starts from this file's folder"
		}
		node.Fail(fmt.Sprintf("cannot read list file %q: %s", path, problem.Cause), problem.Fix)
	} else {
		r.Problems.Add(err)
	}
	r.remember(listKey{path: path}, nil)
	return nil
}

// addList parses a list and keeps it under key. It returns nil if the list cannot be used.
func (r *Reader) addList(key listKey, name string, parser *listParser, text string) *policy.List {
	var list *policy.List
	if prefixes, err := parser.parse(text, max(policy.MaxAddresses-r.listed, 0)); err != nil {
		r.Problems.Add(err)
	} else {
		list = &policy.List{File: name, Prefixes: prefixes}
		r.listed += len(prefixes)
		r.Warnings = append(r.Warnings, parser.warnings...)
	}
	r.remember(key, list)
	return list
}

func (r *Reader) remember(key listKey, list *policy.List) {
	if r.lists == nil {
		r.lists = map[listKey]*policy.List{}
	}
	r.lists[key] = list
}

// readListFile returns the text of a list file, which may be compressed with gzip.
// Its comments and further columns are never read, so they may be in any encoding.
func readListFile(path string) ([]byte, error) {
	data, err := ReadFile(path)
	if err == nil && bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		data, err = gunzip(path, data)
	}
	if err != nil {
		return nil, err
	}
	return textfile.DecodeLossy(path, data)
}

func gunzip(path string, packed []byte) (data []byte, err error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		data, err = textfile.ReadAll(path, unpacked, maxFileSize)
	}
	problem, ok := errors.AsType[diag.Problem](err)
	if tooLarge := ok && problem.Err == nil; err == nil || tooLarge || errors.Is(err, spool.ErrNoRoom) {
		return data, err
	}
	return nil, diag.Problem{File: path, Cause: "the gzip file is cut off or damaged", Fix: downloadAgain}
}
