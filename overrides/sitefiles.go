package overrides

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

// copies returns what the tree is to hold for the site's files. Horizon allows
// everything when it cannot read one, so a file that only we can read is
// rewritten, and a change that we cannot read either is held back: the tree
// keeps what it has under that name. Held has a line for each of those.
func (b *base) copies(files map[string][]byte) (copies map[string][]byte, held []string) {
	copies = maps.Clone(files)
	// With no tree yet Horizon reads the site's own files, so a copy makes nothing worse.
	hasTree := len(b.tracker.OwnersOf(TreePath)) > 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.IsAbs(name) {
			continue
		}
		staged, missing := b.tracker.Root.ReadFile(path.Join(TreePath, name))
		changed := hasTree && (missing != nil || !bytes.Equal(staged, files[name]))
		var err error
		if loadsRulesFrom(b.Services, name) {
			copies[name], err = readableForm(name, files[name])
		} else if changed && slices.ContainsFunc(b.Services, func(s enforcer.Service) bool { return s.Defaults == name }) {
			err = checkDefaults(name, files[name])
		}
		if err != nil && changed {
			held = append(held, fmt.Sprintf("a policy file is not copied to %s until it can be read: %v", TreePath, err))
			if copies[name] = staged; missing != nil {
				delete(copies, name)
			}
		}
	}
	return copies, held
}

func loadsRulesFrom(services []enforcer.Service, name string) bool {
	return slices.ContainsFunc(services, func(s enforcer.Service) bool { return s.File == name || slices.Contains(s.Dirs, path.Dir(name)) })
}

// readableForm returns a policy file in a form that Horizon can read, under apache's
// LANG=C too. That is the content itself unless it has to change, or there is an error.
func readableForm(name string, content []byte) ([]byte, error) {
	file, err := oslo.ReadFile(name, content)
	if err != nil {
		return content, err
	}
	if _, quirk := file.Quirk(content); quirk || bytes.ContainsFunc(content, func(r rune) bool { return r > '~' }) {
		return oslo.Marshal(file.Rules), nil
	}
	return content, nil
}

func checkDefaults(name string, content []byte) error {
	defaults, err := oslo.ReadDefaults(name, content)
	if err == nil && len(defaults) == 0 { // Horizon raises, and then lacks the rules of later services too.
		return diag.Problem{File: name, Cause: "it holds no rule", Fix: "restore the file from Horizon's package"}
	}
	return err
}

// examineFiles says which of the policy files oslo.policy cannot read: the quirks
// are in those that we can, and the rest are unreadable.
func examineFiles(p enforcer.Policies) (quirks, unreadable []string) {
	outcome := "Horizon may allow everything whenever it reads this file as it is: "
	if p.Behavior.API {
		outcome = p.Services[0].Project + " cannot load its policy: "
	}
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		if !loadsRulesFrom(p.Services, name) {
			continue
		}
		if file, err := oslo.ReadFile(name, p.Files[name]); err != nil {
			unreadable = append(unreadable, outcome+err.Error())
		} else if quirk, ok := file.Quirk(p.Files[name]); ok {
			quirks = append(quirks, outcome+quirk.Error())
		}
	}
	return quirks, unreadable
}

// enforced returns the base as it is read once it has been staged, and what copies held back.
func (b *base) enforced() (p enforcer.Policies, held []string) {
	if p = b.Policies; !b.Behavior.API {
		p.Files, held = b.copies(b.Files)
	}
	return p, held
}
