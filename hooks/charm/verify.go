package charm

import (
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

// maxHops is how many links one path may lead through, as for os.Root.
const maxHops = 8

// verify finds what would make Unpack fail, so that a bad charm is refused
// before anything on the machine changes.
func (c *Charm) verify() error {
	links := map[string]string{}
	for _, e := range c.entries {
		if e.link != "" {
			links[e.name] = e.link
		}
	}
	var problems diag.Problems
	for _, e := range c.entries {
		if e.link != "" && !staysInside(e.name, links) {
			problems.Add(escapes(c.path, e.name))
		}
		if e.open != nil {
			problems.Add(c.readable(e))
		}
	}
	switch {
	case len(problems) > 0:
		return problems
	case c.archive == nil:
		return c.checkTemplates(c.path)
	case c.Renders:
		return c.checkPackedTemplates()
	}
	return nil
}

func escapes(charm, link string) error {
	return diag.Problem{File: charm, Cause: fmt.Sprintf("link %q leads outside the charm, or in a circle", link), Fix: "put a copy of its target there"}
}

// staysInside follows name through the links. Each of those stays inside by
// itself, but one may lead through another.
func staysInside(name string, links map[string]string) bool {
	at, ahead := ".", strings.Split(name, "/")
	for hops := 0; len(ahead) > 0; {
		next := path.Join(at, ahead[0])
		ahead = ahead[1:]
		target, isLink := links[next]
		switch {
		case next == "..", isLink && hops == maxHops:
			return false
		case isLink:
			ahead, hops = append(strings.Split(target, "/"), ahead...), hops+1
		default:
			at = next
		}
	}
	return true
}

// readable opens a file, and reads a packed one to its end, where its checksum is.
func (c *Charm) readable(e entry) error {
	r, err := e.open()
	if err != nil {
		return damaged(c.path, e.name, err)
	}
	defer r.Close()
	if c.archive == nil {
		return nil
	}
	if _, err := io.Copy(io.Discard, r); err != nil {
		return damaged(c.path, e.name, err)
	}
	return nil
}

// checkPackedTemplates has Unpack check them, in a folder that is thrown away.
func (c *Charm) checkPackedTemplates() error {
	dir, err := os.MkdirTemp("", "portcullis-charm-")
	if err != nil {
		return fmt.Errorf("cannot unpack %s to check its templates: %w%s", c.path, err, disk.Fix(err))
	}
	defer func() { _ = os.RemoveAll(dir) }() // it is in the temporary folder
	return c.Unpack(dir)
}
