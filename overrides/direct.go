package overrides

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/archive"
	"portcullis/overrides/enforcer"
	"portcullis/overrides/horizon"
	"portcullis/overrides/openstack"
	"portcullis/overrides/validate"
	"portcullis/render"
	"portcullis/render/service"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// Target returns the key in unitstate.Overrides for the value of --service.
func Target(service string) (string, error) {
	if service == "" || strings.EqualFold(service, unitstate.Horizon) {
		return unitstate.Horizon, nil
	}
	project := enforcer.ForAPI(service).Project
	if !enforcer.IsProjectName(project) {
		return "", fmt.Errorf("%q is not the name of a service; name its folder in /etc, such as nova", service)
	}
	if "/etc/"+project == path.Dir(TreePath) {
		return unitstate.Horizon, nil
	}
	return project, nil
}

// Folder is where a target's overrides are staged, unless a service's policy_dirs leaves it out.
func Folder(target string) string {
	if target == unitstate.Horizon {
		return TreePath
	}
	return openstack.UsualFolder(target)
}

// Direct stages overrides for one target with no charm.
type Direct struct {
	Tracker *render.Tracker
	// Target is unitstate.Horizon or a project.
	Target string
}

// Owner is the target's name in the tracker.
func (d Direct) Owner() string { return d.Target + " overrides" }

func (d Direct) newStage(allowProtected bool) *stage {
	s := newStage(d.Tracker, d.Owner(), d.Target)
	s.next.AllowProtected = allowProtected
	return s
}

// AcceptOptions say how strictly an archive is checked.
type AcceptOptions struct {
	// AllowProtected accepts overrides of admin_required and cloud_admin.
	AllowProtected bool
	// Strict refuses an archive that there is a warning about.
	Strict bool
	// Defaults, unless empty, is a copy of Horizon's policy folder that the
	// archive must pass against, as well as against this machine.
	Defaults string
}

// Acceptance is an archive that passed.
type Acceptance struct {
	unitstate.Applied
	// Folder is where it will be staged.
	Folder string
}

// Accept checks an archive, and stores it for the state to refer to. A bad one
// gives a *RefusedError; any other error is about the machine or the options.
func (d Direct) Accept(source string, data archive.Content, opts AcceptOptions) (Acceptance, error) {
	s := d.newStage(opts.AllowProtected)
	if s.readBase(); s.base.err != nil {
		return Acceptance{}, s.base.err
	}
	if d.Target == unitstate.Horizon {
		if err := d.refuseJujuHorizon(s.base.installation, source); err != nil {
			return Acceptance{}, err
		}
	} else if _, err := d.Tracker.Root.Stat("/etc/" + d.Target); errors.Is(err, fs.ErrNotExist) {
		d.Tracker.Warn("there is no /etc/%s, so %[1]s seems not to be installed here", d.Target)
	}
	checks, err := s.checksFor(opts.Defaults)
	if err != nil {
		return Acceptance{}, err
	}
	result, err := d.validate(s, source, data, checks, opts.Strict)
	if err != nil {
		return Acceptance{}, &RefusedError{Source: source, Kept: s.last.Good != nil, Err: err}
	}
	blob, err := d.Tracker.Store().Blobs.PutFrom(io.NewSectionReader(data, 0, data.Size()))
	if err != nil {
		return Acceptance{}, err
	}
	err = s.accept(source, blob, result)
	return Acceptance{unitstate.Applied{Accepted: *s.next.Good, AllowProtected: opts.AllowProtected}, s.next.folder()}, err
}

// checksFor lists what an archive must pass against: the copy of Horizon's policy
// folder at defaults, if that is given, and then this machine's policy. A service
// keeps its own files beside the copy's rules.
func (s *stage) checksFor(defaults string) ([]validate.Options, error) {
	if defaults == "" {
		return []validate.Options{s.options()}, nil
	}
	copied, err := horizon.ReadFolder(defaults)
	first := validate.Options{Base: copied, AllowProtected: s.next.AllowProtected, Horizon: func() enforcer.Policies { return copied }}
	if s.base.Behavior.API {
		first.Base = openstack.WithDefaultsFrom(s.base.Policies, copied)
	}
	return []validate.Options{first, s.options()}, err
}

// validate makes each of the checks, and returns the last result. It gives only
// the first one's warnings, as the others would repeat or contradict them.
func (d Direct) validate(s *stage, source string, data archive.Content, checks []validate.Options, strict bool) (result validate.Result, err error) {
	warnings := slices.Clone(s.next.Notices)
	result, err = validate.Archive(source, data, checks[0])
	for _, warning := range result.Warnings {
		warnings = append(warnings, warning.Error())
	}
	for _, check := range checks[1:] {
		if err == nil {
			result, err = validate.Archive(source, data, check)
		}
	}
	for _, warning := range warnings {
		d.Tracker.Warn("%s", warning)
	}
	var problems diag.Problems
	problems.Add(err)
	problems.Add(d.clashes(s, result))
	if len(problems) == 0 && strict && len(warnings) > 0 {
		return result, StrictError(source)
	}
	return result, problems.Err()
}

// StrictError is the refusal of an archive whose only fault is that it has warnings.
func StrictError(source string) error {
	return fmt.Errorf("%q has warnings; fix them, or leave out --strict", source)
}

// refuseJujuHorizon refuses a Horizon whose policy folder is a charm's.
func (d Direct) refuseJujuHorizon(installation horizon.Installation, source string) error {
	root := d.Tracker.Root
	if application, ok := jujuApplication(root, installation); ok {
		return fmt.Errorf(`a Juju charm writes this Horizon's settings, and would delete %s; give it the overrides instead:
  juju attach-resource %s policyd-override=%s
  juju config %[2]s use-policyd-override=true`, TreePath, application, zipName(source))
	}
	return nil
}

func zipName(source string) string {
	if strings.EqualFold(path.Ext(source), ".zip") {
		return source
	}
	return "FILE.zip"
}

// clashes returns a problem for each file that would replace another's.
func (d Direct) clashes(s *stage, result validate.Result) error {
	var problems diag.Problems
	for _, file := range result.Sources {
		if foreign := d.foreignFile(s, file.Staged); foreign != nil {
			problems.Add(diag.Problem{File: file.Entry, Cause: foreign.Error(), Fix: "rename it"})
		}
	}
	return problems.Err()
}

// foreignFile returns an error if staging a service's file of that name would replace another's.
func (d Direct) foreignFile(s *stage, name string) error {
	if d.Target == unitstate.Horizon {
		return nil
	}
	file := path.Join(s.next.folder(), name)
	if _, err := d.Tracker.Root.Stat(file); err == nil && !slices.Contains(d.Tracker.OwnersOf(file), d.Owner()) {
		return fmt.Errorf("it would replace %q, which is not ours", file)
	}
	return nil
}

// WriteAll stages what the state has applied to the target, and reports what changed.
func (d Direct) WriteAll(applied unitstate.Applied) ([]render.Change, error) {
	input := func(stamp string) string {
		return render.Fingerprint(applied.Source, string(applied.Archive), fmt.Sprint(applied.AllowProtected), stamp, render.BuildID())
	}
	s := d.newStage(applied.AllowProtected)
	if current, err := d.Tracker.Current(d.Owner(), input(s.last.stamp(d.Tracker.Root))); current && !s.mustRestage() {
		return nil, err
	}
	if s.readBase(); s.base.err != nil {
		return nil, s.base.err
	}
	before := s.last.Good
	// It passed once, so it is the last good archive whatever the package has become.
	if s.last.Good == nil || s.last.Good.Archive != applied.Archive {
		s.last.Good, s.last.Refused = &applied.Accepted, nil
	}
	err := s.check(applied.Source, applied.Archive, s.last.Good, &applied.Accepted)
	var files render.FileSet
	if err == nil && d.Target == unitstate.Horizon {
		files, err = d.horizonFiles(s)
	} else if err == nil {
		files, err = d.serviceFiles(s)
	}
	if err != nil {
		return nil, err
	}
	files.Input, files.Note = input(s.base.reader.Stamp()), s.next.encode()
	changes, err := d.write(files)
	if err == nil && len(changes) > 0 {
		d.warnOfOldNames(s, before)
	}
	return changes, s.report(err)
}

// warnOfOldNames says so if a running service may go on using an override that is
// taken away. With no main file, oslo.policy 4.0 remembers those of deprecated names.
func (d Direct) warnOfOldNames(s *stage, before *unitstate.Accepted) {
	if !s.base.Behavior.API || before == nil || s.base.Files[s.base.Services[0].File] != nil {
		return
	}
	service := s.base.Services[0]
	// A warning can go by what could be read.
	staged, _ := d.Tracker.KeptFiles(before.Staged)
	old, _ := s.base.WithOverrides(staged).Rules(service, nil)
	now, _ := s.base.WithOverrides(s.staged).Rules(service, nil)
	for _, rule := range old.Defaults {
		if via := old.Lookup(rule.Name).Via; via != "" && now.Lookup(via) == nil {
			d.Tracker.Warn("a running %s may keep the override of the deprecated name %q, as there is no %s; restart its API", d.Target, via, service.File)
			return
		}
	}
}

// write puts the target's files in place, and says so if a running service will not follow.
func (d Direct) write(files render.FileSet) ([]render.Change, error) {
	changes, err := d.Tracker.Write(d.Owner(), files)
	// Glance's enforcer adds what it reads to the rules that it has.
	if d.Target == "glance" && slices.ContainsFunc(changes, func(c render.Change) bool { return c.Action != render.Created }) {
		d.Tracker.Warn("a running glance keeps each rule that is taken away; restart glance-api")
	}
	return changes, err
}

func (d Direct) horizonFiles(s *stage) (render.FileSet, error) {
	apache := d.apache()
	s.overridesOnly = s.base.settings == nil
	tree, err := s.tree([]string{apache.Name})
	dropIn := render.File{
		Path: path.Join(s.base.installation.SettingsDir, horizon.DropInName), Content: s.dropIn(), Mode: policyMode,
		Services: []string{apache.Name}, Reserved: true,
	}
	return render.FileSet{Services: map[string]service.Service{apache.Name: apache}, Items: []render.Item{tree, dropIn}}, err
}

func (d Direct) serviceFiles(s *stage) (render.FileSet, error) {
	var files render.FileSet
	// A running oslo.policy sees that a file has gone only while its folder is there.
	keepFolder := d.mayBeRunning()
	moving := s.last.Target != "" && s.last.folder() != s.next.folder()
	paths := pathsIn(s.next.folder(), s.staged)
	for _, file := range paths {
		name := path.Base(file)
		if moving {
			if err := d.foreignFile(s, name); err != nil {
				return files, fmt.Errorf("cannot move %s to where policy_dirs now points: %w; rename one of them", name, err)
			}
		}
		files.Items = append(files.Items, render.File{Path: file, Content: s.staged[name], Mode: policyMode, KeepFolder: keepFolder, Reserved: true})
	}
	s.next.Ignored = append(slices.DeleteFunc(s.next.Ignored, func(file string) bool { return path.Dir(file) == s.last.folder() }), paths...)
	return files, nil
}

// mayBeRunning reports whether a service of this machine could be reading the target's folder.
func (d Direct) mayBeRunning() bool {
	root := d.Tracker.Root
	_, err := root.Stat("/etc/" + d.Target)
	return err == nil && (!root.Scratch() || root.Dir() == "/")
}

// Clear takes the target's overrides away, and reports what changed.
func (d Direct) Clear() ([]render.Change, error) {
	apache, s := d.apache(), d.newStage(false)
	if d.Target != unitstate.Horizon && s.last.Good != nil {
		s.readBase()
	}
	changes, err := d.write(render.FileSet{Services: map[string]service.Service{apache.Name: apache}})
	if err == nil && len(changes) > 0 {
		d.warnOfOldNames(s, s.last.Good)
	}
	return changes, err
}

// apache is the server of a packaged Horizon. Whether it runs is the operator's choice.
func (Direct) apache() service.Service {
	return service.Service{Name: "apache2", Check: []string{"apache2ctl", "configtest"}, IfRunning: true}
}

// TargetOf returns the target whose Direct has that Owner, if owner is one.
func TargetOf(owner string) (string, bool) { return strings.CutSuffix(owner, Direct{}.Owner()) }
