package subordinate

import (
	"errors"
	"fmt"
	"strings"

	"portcullis/hooks/juju/controller"
	"portcullis/render/firewall"
	"portcullis/unitstate/jujumodel"
)

// off is the mode in which the charm leaves the firewall alone.
const off firewall.Mode = "off"

// options are the charm's, as config.yaml describes them.
type options struct {
	Mode     string `json:"mode"`
	Trusted  string `json:"trusted-machines"`
	Trust    string `json:"trust"`
	Policy   string `json:"policy"`
	Interval string `json:"poll-interval"`
	User     string `json:"controller-user"`
	Password string `json:"controller-password"`
	Secret   string `json:"controller-secret"`
}

// settings are the options that decide a machine's firewall.
type settings struct {
	Mode   firewall.Mode   `json:"mode"`
	Trust  jujumodel.Trust `json:"trust"`
	Policy string          `json:"policy,omitempty"`
}

func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func (o options) mode() firewall.Mode { return Mode(o.Mode) }

// Mode returns what the charm takes the option "mode" to mean. It may be no mode at all.
func Mode(option string) firewall.Mode {
	if word(option) == "false" { // what YAML 1.1 makes of a bare "off"
		return off
	}
	return firewall.Mode(word(option))
}

func (o options) settings() (settings, error) {
	s := settings{Mode: o.mode(), Policy: o.Policy}
	if s.Mode != firewall.Audit && s.Mode != firewall.Enforce && s.Mode != off {
		return s, fmt.Errorf("option mode: %q is not a mode; use audit, enforce or off", o.Mode)
	}
	if strings.TrimSpace(s.Policy) == "" {
		s.Policy = ""
	}
	name, trust := "trusted-machines", word(o.Trusted)
	if trust == "" {
		name, trust = "trust", word(o.Trust)
	}
	var err error
	if s.Trust, err = jujumodel.ParseTrust(trust); err != nil {
		return s, fmt.Errorf("option %s: %w", name, err)
	}
	return s, nil
}

// user returns whom the leader logs in as. No other unit calls it, so none is given the secret.
func (o options) user(t tools) (controller.User, error) {
	user := controller.User{Name: strings.TrimSpace(o.User), Password: o.Password}
	if o.Secret != "" {
		if err := t.get(&user.Password, "secret-get", "--refresh", o.Secret, "password"); err != nil {
			return user, fmt.Errorf(`option controller-secret: %w; give it the key "password", and run: juju grant-secret %s APP`, err, o.Secret)
		}
	}
	if user.Password = strings.TrimRight(user.Password, "\r\n"); user.Name == "" || user.Password == "" {
		return user, errors.New("set controller-user, and controller-secret or controller-password")
	}
	return user, nil
}
