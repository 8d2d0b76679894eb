package overrides

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/horizon"
	"portcullis/overrides/validate"
	"portcullis/render"
	"portcullis/render/service"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// dropInName sorts after every usual name in local_settings.d, so that no
// other file there can undo it.
const dropInName = "zz_portcullis_policy.py"

// Target returns the key in unitstate.Overrides for the value of --service.
func Target(service string) (string, error) {
	if service == "" || strings.EqualFold(service, unitstate.Horizon) {
		return unitstate.Horizon, nil
	}
	project := horizon.Project(service)
	if project[0] < 'a' || project[0] > 'z' || strings.Trim(project, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return "", fmt.Errorf("%q is not the name of a service; name its folder in /etc, such as nova", service)
	}
	if "/etc/"+project == path.Dir(TreePath) {
		return unitstate.Horizon, nil
	}
	return project, nil
}

// Folder is where a target's overrides are staged.
func Folder(target string) string {
	if target == unitstate.Horizon {
		return TreePath
	}
	return "/etc/" + target + "/policy.d"
}

// Direct stages overrides for one target with no charm.
type Direct struct {
	Tracker *render.Tracker
	// Target is unitstate.Horizon or a project.
	Target string
}

// Owner is the target's name in the tracker.
func (d Direct) Owner() string { return d.Target + " overrides" }

func (d Direct) stage(allowProtected bool) (*stage, error) {
	s := newStage(d.Tracker, d.Owner(), d.Target)
	s.next.AllowProtected = allowProtected
	s.findHorizon()
	if d.Target != unitstate.Horizon && errors.Is(s.unavailable, horizon.ErrNotInstalled) {
		s.unavailable = nil // A service needs no dashboard, whose rules only make the check stricter.
	}
	return s, s.unavailable
}

// Accept checks an archive, and stores it for the state to refer to. A bad one
// gives a *RefusedError; any other error is about the machine.
func (d Direct) Accept(source string, data []byte, allowProtected bool) (unitstate.Applied, error) {
	s, err := d.stage(allowProtected)
	if err == nil && d.Target == unitstate.Horizon {
		err = d.refuseJujuHorizon(s.installation, source)
	}
	if err != nil {
		return unitstate.Applied{}, err
	}
	result, err := validate.Archive(source, data, s.options())
	for _, w := range result.Warnings {
		d.Tracker.Warn("%v", w)
	}
	if err == nil && d.Target != unitstate.Horizon {
		err = d.refuseForeignFiles(result.Sources)
	}
	if err != nil {
		return unitstate.Applied{}, &RefusedError{Source: source, Kept: s.last.Good != nil, Err: err}
	}
	archive, err := d.Tracker.Store().Blobs.Put(data)
	if err != nil {
		return unitstate.Applied{}, err
	}
	err = s.accept(source, archive, result)
	return unitstate.Applied{Accepted: *s.next.Good, AllowProtected: allowProtected}, err
}

// refuseJujuHorizon refuses a Horizon whose policy folder is a charm's.
func (d Direct) refuseJujuHorizon(installation horizon.Installation, source string) error {
	root := d.Tracker.Root
	if application, ok := jujuApplication(root, installation); ok {
		return fmt.Errorf(`a Juju charm writes this Horizon's settings, and would delete %s; give it the overrides instead:
  juju attach-resource %s policyd-override=%s
  juju config %[2]s use-policyd-override=true`, TreePath, application, zipName(source))
	}
	text, _ := root.ReadFile(installation.SettingsFile) // Without it there is nothing to warn of.
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "POLICY_FILES_PATH") && !strings.Contains(line, "conf") && !strings.Contains(line, installation.ConfDir) {
			d.Tracker.Warn("%s sets POLICY_FILES_PATH; while overrides are on, Horizon reads a copy of %s instead", installation.SettingsFile, installation.ConfDir)
		}
	}
	return nil
}

func zipName(source string) string {
	if strings.EqualFold(path.Ext(source), ".zip") {
		return source
	}
	return "FILE.zip"
}

// refuseForeignFiles refuses overrides that would replace another's file in a service's policy.d.
func (d Direct) refuseForeignFiles(sources []validate.Source) error {
	var problems diag.Problems
	for _, source := range sources {
		file := path.Join(Folder(d.Target), source.Staged)
		if _, err := d.Tracker.Root.Stat(file); err == nil && !slices.Contains(d.Tracker.OwnersOf(file), d.Owner()) {
			problems.Add(diag.Problem{File: source.Entry, Cause: fmt.Sprintf("it would replace %q, which is not ours", file), Fix: "rename it"})
		}
	}
	if _, err := d.Tracker.Root.Stat("/etc/" + d.Target); errors.Is(err, fs.ErrNotExist) {
		d.Tracker.Warn("there is no /etc/%s, so %[1]s seems not to be installed here", d.Target)
	}
	return problems.Err()
}

// WriteAll stages what the state has applied to the target, and reports what changed.
func (d Direct) WriteAll(applied unitstate.Applied) ([]render.Change, error) {
	form := render.FileSet{Input: render.Fingerprint(
		applied.Source, string(applied.Archive), fmt.Sprint(applied.AllowProtected), packageStamp(d.Tracker.Root), render.BuildID())}
	if current, err := d.Tracker.Current(d.Owner(), form.Input); current && !newStage(d.Tracker, d.Owner(), d.Target).mustRestage() {
		return nil, err
	}
	s, err := d.stage(applied.AllowProtected)
	if err != nil {
		return nil, err
	}
	// It passed once, so it is the last good archive whatever the package has become.
	if s.last.Good == nil || s.last.Good.Archive != applied.Archive {
		s.last.Good, s.last.Refused = &applied.Accepted, nil
	}
	if err := s.check(applied.Source, applied.Archive, s.last.Good, &applied.Accepted); err != nil {
		return nil, err
	}
	if d.Target == unitstate.Horizon {
		apache := d.apache()
		form.Services = map[string]service.Service{apache.Name: apache}
		form.Items = []render.Item{s.tree([]string{apache.Name}), render.File{
			Path: path.Join(s.installation.SettingsDir, dropInName), Content: s.dropIn(), Mode: policyMode,
			Services: []string{apache.Name}, Reserved: true,
		}}
	} else {
		// A running oslo.policy sees that a file has gone only while its folder is there.
		keepFolder := d.mayBeRunning()
		for _, name := range slices.Sorted(maps.Keys(s.staged)) {
			form.Items = append(form.Items, render.File{
				Path: path.Join(Folder(d.Target), name), Content: s.staged[name], Mode: policyMode, KeepFolder: keepFolder, Reserved: true,
			})
		}
	}
	form.Note = s.next.encode()
	changes, err := d.Tracker.Write(d.Owner(), form)
	return changes, s.report(err)
}

// mayBeRunning reports whether a service of this machine could be reading the target's folder.
func (d Direct) mayBeRunning() bool {
	root := d.Tracker.Root
	_, err := root.Stat("/etc/" + d.Target)
	return err == nil && (!root.Scratch() || root.Dir() == "/")
}

// Clear takes the target's overrides away, and reports what changed.
func (d Direct) Clear() ([]render.Change, error) {
	apache := d.apache()
	return d.Tracker.Write(d.Owner(), render.FileSet{Services: map[string]service.Service{apache.Name: apache}})
}

// apache is the server of a packaged Horizon. Whether it runs is the operator's choice.
func (Direct) apache() service.Service {
	return service.Service{Name: "apache2", Check: []string{"apache2ctl", "configtest"}, IfRunning: true}
}

// TargetOf returns the target whose Direct has that Owner, if owner is one.
func TargetOf(owner string) (string, bool) { return strings.CutSuffix(owner, Direct{}.Owner()) }
