package rulespec

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

// maxListSize leaves room for the most addresses that a policy may hold, each with a comment.
const maxListSize = 128 << 20

// list returns the list file that the node names, or nil if it cannot be used.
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
	if list, known := r.lists[path]; known {
		return list
	}
	if r.lists == nil {
		r.lists = map[string]*policy.List{}
	}
	r.lists[path] = nil

	text, err := textfile.ReadFile(path, maxListSize)
	if problem, ok := errors.AsType[diag.Problem](err); ok && problem.Err != nil {
		node.Fail(fmt.Sprintf("cannot read list file %q: %s", path, problem.Cause), problem.Fix+", which starts from this file's folder")
		return nil
	}
	var prefixes []netip.Prefix
	if err == nil {
		prefixes, err = parseList(path, string(text), policy.MaxAddresses-r.listed)
	}
	if err != nil {
		r.Problems.Add(err)
		return nil
	}
	r.listed += len(prefixes)
	r.lists[path] = &policy.List{File: name, Prefixes: prefixes}
	return r.lists[path]
}

// parseList reads one address or CIDR from each line, and returns them sorted.
// It stops at the first bad line, or at the first entry that there is no room for.
func parseList(path, text string, room int) ([]netip.Prefix, error) {
	prefixes := make([]netip.Prefix, 0, min(strings.Count(text, "\n")+1, room))
	number := 0
	for line := range strings.Lines(text) {
		number++
		for _, mark := range []byte("#;") {
			if comment := strings.IndexByte(line, mark); comment >= 0 {
				line = line[:comment]
			}
		}
		// Lists that were joined with cat have byte order marks inside.
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" {
			continue
		}
		prefix, err := policy.ParsePrefix(line)
		if err != nil {
			const shown = 60
			return nil, diag.Problem{File: path, Line: number,
				Cause: fmt.Sprintf("%.*q is not an address or a CIDR", shown, line),
				Fix:   `put one on each line, and begin a comment with "#" or ";"`}
		}
		if len(prefixes) == room {
			return nil, diag.Problem{File: path, Line: number,
				Cause: fmt.Sprintf("the policy's lists pass the limit of %d addresses", policy.MaxAddresses),
				Fix:   "use fewer, wider CIDRs"}
		}
		prefixes = append(prefixes, prefix)
	}
	if len(prefixes) == 0 {
		return nil, diag.Problem{File: path, Cause: "the list is empty", Fix: "check that it was downloaded whole, or remove its rule"}
	}
	return policy.SortPrefixes(prefixes), nil
}
