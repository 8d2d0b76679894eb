// Package validate decides whether an archive of policy overrides is safe to put in
// force, and rewrites it into the files to stage. Horizon allows everything
// when it cannot read a policy file, so whatever is uncertain is refused.
package validate

import (
	"fmt"
	"path"
	"runtime"
	"sync"
	"sync/atomic"

	"portcullis/overrides/archive"
	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

const (
	// MaxRules is how many rules, or other YAML values, an archive may hold.
	MaxRules = 2_000_000

	// maxProblems and maxWarnings bound the work on input that is wrong throughout.
	maxProblems = 1000
	maxWarnings = 50
	// maxReaders bounds the memory that files being parsed hold together.
	maxReaders = 4
)

// Options say what an archive is checked against.
type Options struct {
	// Base is the policy that the overrides would join, without earlier overrides.
	// If it is a service's own, only that service's rules are taken.
	Base enforcer.Policies
	// AllowProtected accepts overrides of admin_required and cloud_admin.
	AllowProtected bool
	// Horizon, if set, returns the dashboard's policy, for when Base is a service's own.
	// A reference is then refused only if the dashboard's rules for that service lack it too.
	Horizon func() enforcer.Policies
}

// Result is an archive that passed.
type Result struct {
	// Files are the overrides as oslo.Marshal writes them, by their path in
	// the policy folder ("nova_policy.d/x.yaml"), or by bare name for a service.
	Files map[string][]byte
	// Sources says where each of Files came from, sorted by entry.
	Sources []Source
	// Rules counts the rules in Files.
	Rules int
	// Warnings are about what is allowed but probably not meant.
	Warnings []diag.Problem
}

// Source is one file of the archive that is staged.
type Source struct {
	Entry   string `json:"entry" yaml:"entry"`
	Service string `json:"service" yaml:"service"`
	Staged  string `json:"staged" yaml:"staged"` // its key in Result.Files
	Rules   int    `json:"rules" yaml:"rules"`
	// File has the rules with the lines that they were written on.
	File *oslo.File `json:"-" yaml:"-"`
}

// Archive checks the ZIP in data, which messages call name. It reads nothing else
// and changes nothing. The error is a diag.Problems that lists all that is
// wrong, in the order of files and lines; with it, the Result has only Warnings.
func Archive(name string, data archive.Content, opts Options) (Result, error) {
	entries, refused, err := archive.Open(name, data)
	if err != nil {
		refused.Add(err)
		return Result{}, refused
	}
	c := checker{opts: opts, findings: findings{problems: refused}}
	overrides := c.place(entries)
	if !readAll(overrides) {
		return Result{}, diag.Problems{{File: name, Cause: fmt.Sprintf("it holds more than %d rules and other values", MaxRules), Fix: "make it smaller"}}
	}
	result := Result{Files: map[string][]byte{}}
	byService := map[string][]*override{}
	for _, o := range overrides {
		c.merge(o.findings)
		if _, wanted := opts.Base.Service(o.service.Name); !wanted {
			continue
		}
		byService[o.service.Name] = append(byService[o.service.Name], o)
		if len(o.file.Rules) > 0 {
			result.add(o, opts)
		}
	}
	for _, service := range opts.Base.Services {
		if len(byService[service.Name]) > 0 {
			c.checkService(service, byService[service.Name])
		}
	}
	if result.Rules == 0 && len(c.problems) == 0 {
		c.refuseEmpty(name)
	}
	if len(c.problems) > 0 {
		return Result{Warnings: c.sortedWarnings()}, sorted(c.problems)
	}
	result.Warnings = c.sortedWarnings()
	return result, nil
}

func (r *Result) add(o *override, opts Options) {
	staged := o.path
	if opts.Base.Behavior.API {
		staged = path.Base(staged)
	}
	r.Files[staged] = o.canonical
	r.Sources = append(r.Sources, Source{Entry: o.entry.Path, Service: o.service.Name, Staged: staged, Rules: len(o.file.Rules), File: o.file})
	r.Rules += len(o.file.Rules)
}

// checker holds one run of Archive.
type checker struct {
	opts Options
	findings
}

func (c *checker) refuseEmpty(name string) {
	cause, example := "it holds no rule", "compute"
	if c.opts.Base.Behavior.API {
		service := c.opts.Base.Services[0]
		cause, example = fmt.Sprintf("it holds no rule for %q", service.Project), service.Name
	}
	c.refuse(name, cause, fmt.Sprintf(`put rules in a file such as %s/rules.yaml, or run "portcullis overrides clear" to have none`, example))
}

// override is one policy file of the archive.
type override struct {
	entry   archive.Entry
	service enforcer.Service
	path    string // in the policy folder

	// These are set by read.
	file      *oslo.File
	unread    bool // its rules are unknown, as it could not be parsed
	canonical []byte
	findings
}

// readAll reads the overrides in parallel, and reports whether they are within MaxRules.
func readAll(overrides []*override) bool {
	var next, values, problems atomic.Int64
	var readers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxReaders, len(overrides)) {
		readers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(overrides)) && values.Load() <= MaxRules; i = next.Add(1) - 1 {
				o := overrides[i]
				// Files are taken in order, so those that go unexamined come
				// after the last problem that will be shown.
				o.read(problems.Load() < maxProblems)
				values.Add(int64(o.file.Values))
				problems.Add(int64(len(o.problems)))
			}
		})
	}
	readers.Wait()
	return values.Load() <= MaxRules
}

// read unpacks the file and checks each rule by itself.
func (o *override) read(examine bool) {
	o.file, o.unread = &oslo.File{Name: o.entry.Path}, true
	if !examine {
		return
	}
	var data []byte
	err := oslo.CheckSize(o.entry.Path, o.entry.Size(), o.entry.Lines)
	if err == nil {
		data, err = o.entry.Read()
	}
	if err == nil {
		o.file, err = oslo.ReadFile(o.entry.Path, data)
	}
	if err != nil {
		o.problems.Add(err)
		return
	}
	o.unread, o.problems = false, o.file.Problems
	if len(o.file.Rules) == 0 && len(o.problems) == 0 {
		o.warn(o.entry.Path, "skipped, as it holds no rule", "")
	}
	for i, rule := range o.file.Rules {
		expr, err := o.file.Rules[i].Parse()
		if err != nil {
			cause, fix := diag.SplitFix(err.Error())
			o.refuseRule(o.file, rule, cause, fix)
			continue
		}
		for _, warning := range expr.Warnings() {
			cause, fix := diag.SplitFix(warning)
			o.warnRule(o.file, rule, cause, fix)
		}
	}
	if len(o.problems) == 0 {
		o.canonical = oslo.Marshal(o.file.Rules)
	}
}
