package unitstate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"portcullis/unitstate/diag"
)

// Charm is what is known of a charm without opening its folder.
type Charm struct {
	Name string `json:"name"`
	// Source is the absolute path that it was deployed from.
	Source string `json:"source,omitempty"`
	// Digest names its unpacked copy in the store.
	Digest      Digest        `json:"digest,omitempty"`
	Subordinate bool          `json:"subordinate,omitempty"`
	Endpoints   Endpoints     `json:"endpoints,omitempty"`
	Options     Lazy[Options] `json:"options,omitzero"`
	// Renders is set if it has a render.yaml, whose templates may read relation data.
	Renders bool `json:"renders,omitempty"`
	// Resources maps each resource that it declares to the file's name.
	Resources map[string]string `json:"resources,omitempty"`
	// Storage is the filesystem storage that it declares.
	Storage map[string]StorageSpec `json:"storage,omitempty"`
	// Revision counts the refreshes that have changed the application's charm.
	Revision int `json:"revision,omitempty"`
}

// CheckResource returns an error unless the charm declares the resource.
func (c Charm) CheckResource(name string) error {
	if _, ok := c.Resources[name]; ok {
		return nil
	}
	return diag.Problem{
		Cause: fmt.Sprintf("charm %q has no resource %q", c.Name, name),
		Fix:   diag.Suggest(name, slices.Collect(maps.Keys(c.Resources))),
	}
}

// Attach makes the blob the application's resource. source is the file that it came from.
func (a *Application) Attach(name, source string, blob Digest) error {
	if err := a.Charm.CheckResource(name); err != nil {
		return err
	}
	if a.Resources == nil {
		a.Resources, a.ResourceSources = map[string]Digest{}, map[string]string{}
	}
	a.Resources[name], a.ResourceSources[name] = blob, source
	return nil
}

// SetCharm gives an application another version of its charm, and returns a
// warning for each setting or range that the new one has no place for. Ranges
// open on all endpoints cover the new ones; lists of endpoints do not grow.
func (s *State) SetCharm(name string, charm Charm) ([]string, error) {
	app := s.Applications[name]
	var warnings []string
	for _, endpoint := range app.Charm.Endpoints.Names() {
		if charm.Endpoints.Has(endpoint) {
			continue
		}
		for _, unit := range s.UnitsOf(name) {
			for _, r := range s.Units[unit].Ports.Drop(endpoint) {
				warnings = append(warnings, fmt.Sprintf("the charm no longer has endpoint %q: %s of unit %q is closed on it", endpoint, r, unit))
			}
		}
		if entry, ok := app.Exposure[endpoint]; ok {
			delete(app.Exposure, endpoint)
			warnings = append(warnings, fmt.Sprintf("the charm no longer has endpoint %q: its exposure to %s is removed", endpoint, entry))
		}
	}
	if charm.Revision = app.Charm.Revision; charm.Digest != app.Charm.Digest {
		charm.Revision++
	}
	app.Charm = charm
	options, config, err := app.LoadConfig()
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		value, ok := options[key].Type.Parse(ConfigText(config[key]))
		if config[key] = value; !ok {
			delete(config, key)
			warnings = append(warnings, fmt.Sprintf("the value of option %q is dropped: the charm now takes %s for it", key, cmp.Or(string(options[key].Type), "nothing")))
		}
	}
	app.Config = NewLazy(config)
	for _, key := range slices.Sorted(maps.Keys(app.Resources)) {
		if _, ok := charm.Resources[key]; !ok {
			delete(app.Resources, key)
			delete(app.ResourceSources, key)
			warnings = append(warnings, fmt.Sprintf("resource %q is dropped: the charm no longer has it", key))
		}
	}
	return warnings, nil
}
