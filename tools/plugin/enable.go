package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
)

func enableCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "enable", Args: "[APP...]", MaxArgs: cmdline.Many,
		Summary: "Put Portcullis on the machines of these applications, or of all",
		Details: `It makes a Juju user who can only read the model, deploys the charm once for each
base, and relates it. A model starts in audit mode, which drops nothing.

Run it again to take in new applications, which get the model's present mode, or
to finish a run that was cut off.`,
		Examples: []string{"juju portcullis enable", "juju portcullis enable openstack-dashboard --dry-run"},
		Flags: changeFlags(cmdline.Flag{Name: "charm", Value: "FILE",
			Usage: "The charm to deploy. By default one is packed from this program, for its own architecture"}),
		Run: onModel(enable),
	}
}

// plan is what enable has to do.
type plan struct {
	// deploy maps each new application of ours to its base.
	deploy map[string]string
	// relate maps each principal that has none to its application of ours.
	relate map[string]string
}

func enable(j *client, m *model) error {
	principals, err := choose(j, m)
	if err != nil {
		return err
	}
	p, err := m.plan(principals)
	if err != nil {
		return err
	}
	var charm string
	if len(p.deploy) > 0 {
		var remove func()
		if charm, remove, err = j.charm(m, p); err != nil {
			return err
		}
		defer remove()
	}
	modes, err := p.apply(j, m, charm)
	on := slices.DeleteFunc(slices.Sorted(maps.Keys(modes)), func(app string) bool { return modes[app] == off })
	var result outcome
	if err == nil && len(on) > 0 {
		result.Machines, err = j.await(on, firewall.Audit, firewall.Enforce)
	}
	var advice string
	switch {
	case len(on) == 0:
		advice = "The charm is off. To turn it on, set its option mode to audit."
	case !slices.ContainsFunc(on, func(app string) bool { return modes[app] != firewall.Audit }):
		advice = "Nothing is dropped yet. To see who would be shut out, run: juju portcullis log"
	}
	return j.finish(result, advice, err)
}

// applicationInfo is what "juju show-application" says.
type applicationInfo struct {
	Principal bool `json:"principal"`
}

// choose returns the applications that were named or, with none, every principal that the charm can join.
func choose(j *client, m *model) (chosen []string, err error) {
	all := slices.Sorted(maps.Keys(m.Applications))
	names := slices.Compact(slices.Sorted(slices.Values(j.call.Args)))
	for _, name := range names {
		if !slices.Contains(all, name) {
			return nil, notFound("application", name, all)
		}
	}
	named := len(names) > 0
	if !named {
		names = all
	}
	// In the status, a subordinate with no relation looks like a principal with no units.
	var shown map[string]applicationInfo
	if len(names) > 0 {
		if shown, err = read[map[string]applicationInfo](j, j.inModel("show-application", names...)...); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		var why string
		switch app := m.Applications[name]; {
		case !shown[name].Principal && !named:
			continue
		case !shown[name].Principal:
			why = "it is a subordinate, and is covered with its principal"
		case !app.isAlive():
			why = "it is being removed"
		case !app.isUbuntu():
			why = "the charm is for Ubuntu, and its base is " + app.base()
		case !m.isRelated(name) && !j.hasCharmFor(m, app.base()):
			why = "the charm does not list its base, " + app.base()
		default:
			chosen = append(chosen, name)
			continue
		}
		if named {
			return nil, fmt.Errorf("cannot enable %s: %s; leave it out", name, why)
		}
		j.call.Warn("%s is left out: %s", name, why)
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s has no application for the charm to join; deploy one first", j.about.Name)
	}
	return chosen, nil
}

func (m *model) plan(principals []string) (plan, error) {
	p := plan{deploy: map[string]string{}, relate: map[string]string{}}
	byBase := map[string]string{}
	for _, name := range slices.Backward(m.ours()) {
		if !m.Applications[name].isAlive() {
			return p, fmt.Errorf("%s is still being removed; wait for that, or run: juju portcullis disable", name)
		}
		byBase[m.Applications[name].base()] = name
	}
	isTaken := func(name string) bool { _, exists := m.Applications[name]; return exists || p.deploy[name] != "" }
	for _, principal := range slices.DeleteFunc(principals, m.isRelated) {
		base := m.Applications[principal].base()
		if byBase[base] == "" {
			name := charmName
			if isTaken(name) {
				name += "-" + strings.NewReplacer("@", "", ".", "").Replace(base) // Juju allows no part that is only digits
			}
			if isTaken(name) {
				return p, fmt.Errorf("cannot deploy the charm for %s, since another application is called %s; deploy it yourself under another name, and run this again", base, name)
			}
			byBase[base], p.deploy[name] = name, base
		}
		p.relate[principal] = byBase[base]
	}
	return p, nil
}

// apply carries out the plan, and returns the mode of each application of ours. Each gets
// its options before any relation, so none has a unit until it can log in.
func (p plan) apply(j *client, m *model, charm string) (map[string]firewall.Mode, error) {
	// A new application takes its options from the first that has been set up.
	var template options
	unset, modes := map[string]options{}, map[string]firewall.Mode{}
	for _, app := range m.ours() {
		o, err := j.readOptions(app)
		if err != nil {
			return nil, err
		}
		if modes[app] = o.mode(); o.login() == nil {
			unset[app] = o
		} else if template == nil {
			template = o
		}
	}
	var err error
	if template == nil {
		if template, err = j.makeLogin(); err != nil {
			return nil, err
		}
	}
	for _, app := range slices.Sorted(maps.Keys(p.deploy)) {
		flag := "--series"
		if strings.Contains(p.deploy[app], "@") {
			flag = "--base"
		}
		if _, err := j.change("", j.inModel("deploy", charm, app, flag, p.deploy[app])); err != nil {
			return nil, err
		}
		unset[app] = nil
	}
	for _, app := range slices.Sorted(maps.Keys(unset)) {
		o := maps.Clone(template)
		maps.Copy(o, unset[app]) // what the operator has set stays
		maps.Copy(o, template.login())
		if err := j.setOptions(app, o); err != nil {
			return nil, err
		}
		modes[app] = o.mode()
	}
	for _, principal := range slices.Sorted(maps.Keys(p.relate)) {
		if modes[p.relate[principal]] == firewall.Enforce {
			j.call.Warn("the model is enforcing, so outsiders will reach only what %s exposes", principal)
		}
		if _, err := j.change("", j.inModel("relate", p.relate[principal]+":juju-info", principal+":juju-info")); err != nil {
			return nil, err
		}
	}
	return modes, nil
}
