package openstack

import (
	"fmt"
	"os"
	"path"
	"slices"

	"portcullis/overrides/probe"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

// config is a service's configuration, as oslo.config finds it for the service's API.
type config struct {
	reader *probe.Reader
	// search lists the folders in which a relative path is looked for, in order.
	search  []string
	options []option
	// sections lists where an option may stand, the weakest first.
	sections []string
	// warnings say what could not be read or understood.
	warnings []string
}

func readConfig(r *probe.Reader, project string) *config {
	etc := "/etc/" + project
	c := &config{reader: r, sections: []string{"oslo_policy"}}
	files := []string{path.Join(etc, project+".conf"), path.Join(etc, project+"-api.conf")}
	for _, dir := range []string{files[0] + ".d", files[1] + ".d"} {
		names, err := r.List(dir)
		if c.warnUnread(err); len(names) > 0 {
			c.search = append(c.search, dir)
		}
		for _, name := range names {
			if path.Ext(name) == ".conf" {
				files = append(files, path.Join(dir, name))
			}
		}
	}
	c.search = append(c.search, etc)
	for _, file := range files {
		text, err := r.ReadFile(file)
		if err == nil {
			text, err = textfile.Decode(file, text)
		}
		c.warnUnread(err)
		c.options = append(c.options, parseINI(file, text)...)
	}
	return c
}

func (c *config) warnUnread(err error) {
	if err != nil {
		c.warnings = append(c.warnings, fmt.Sprintf("going on without what the service reads here: %v", err))
	}
}

// all returns every assignment of an option, the one that holds last.
func (c *config) all(key string) []option {
	var found []option
	for _, section := range c.sections {
		for _, o := range c.options {
			if o.section == section && o.key == key {
				found = append(found, o)
			}
		}
	}
	return found
}

// text returns an option's value, and whether it is set.
func (c *config) text(key string) (string, bool) {
	all := c.all(key)
	if len(all) == 0 {
		return "", false
	}
	return c.expand(all[len(all)-1]), true
}

// expand replaces $name with the option of that name in the section DEFAULT.
func (c *config) expand(o option) string {
	return os.Expand(o.value, func(name string) string {
		for _, other := range slices.Backward(c.options) {
			if other.section == "default" && other.key == name {
				return other.value
			}
		}
		c.warn(o, fmt.Sprintf("%s uses $%s, which no file here sets", o.key, name), "write the path out")
		return "$" + name
	})
}

// setBool sets value to an option's, if that is set.
func (c *config) setBool(value *bool, key string) {
	for _, o := range c.all(key) {
		parsed, ok := yamlnode.ParseBool(o.value)
		if ok || o.value == "0" || o.value == "1" {
			*value = parsed || o.value == "1"
		} else {
			c.warn(o, fmt.Sprintf("%s is %q", key, o.value), "write true or false")
		}
	}
}

func (c *config) warn(o option, cause, fix string) {
	c.warnings = append(c.warnings, diag.Problem{File: o.file, Line: o.line, Cause: cause, Fix: fix}.Error())
}

// find returns the whole path of a file or folder that an option names, and whether it exists.
func (c *config) find(name string) (string, bool) {
	candidates := []string{path.Clean(name)}
	if !path.IsAbs(name) {
		candidates = nil
		for _, dir := range c.search {
			candidates = append(candidates, path.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		// Staging changes a folder's own time, so only a file's is watched.
		if info, err := c.reader.Root.Stat(candidate); err == nil {
			if !info.IsDir() {
				c.reader.Watch(candidate)
			}
			return candidate, true
		}
	}
	return candidates[len(candidates)-1], false
}
