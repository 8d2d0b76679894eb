package plugin

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"portcullis/render/firewall"
	"portcullis/tools/subordinate"
)

// The charm's options that say whom its leader logs in as.
const (
	userOption     = "controller-user"
	secretOption   = "controller-secret"
	passwordOption = "controller-password"
)

// options are those of the charm's options that someone has set. All of them hold text.
type options map[string]string

func (j *client) readOptions(app string) (options, error) {
	config, err := read[struct {
		Settings map[string]struct {
			Source string `json:"source"`
			Value  string `json:"value"`
		} `json:"settings"`
	}](j, j.inModel("config", app)...)
	o := options{}
	for name, setting := range config.Settings {
		if setting.Source == "user" && setting.Value != "" {
			o[name] = setting.Value
		}
	}
	return o, err
}

// setOptions lets an application read the secret that the options name, and sets them.
func (j *client) setOptions(app string, o options) error {
	if o[secretOption] != "" {
		if _, err := j.change("", j.inModel("grant-secret", o[secretOption], app)); err != nil {
			return err
		}
	}
	text, err := json.Marshal(map[string]options{app: o}) // JSON is YAML
	if err == nil {
		_, err = j.change(string(text), j.inModel("config", app, "--file", "-"))
	}
	return err
}

func (o options) mode() firewall.Mode {
	return subordinate.Mode(cmp.Or(o["mode"], string(firewall.Audit)))
}

// login returns the options with which the leader logs in, or none if any is missing.
func (o options) login() options {
	if o[userOption] == "" || o[secretOption]+o[passwordOption] == "" {
		return nil
	}
	login := maps.Clone(o)
	maps.DeleteFunc(login, func(name, _ string) bool {
		return !slices.Contains([]string{userOption, secretOption, passwordOption}, name)
	})
	return login
}
