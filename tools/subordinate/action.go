package subordinate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

// maxResult is a little under the most that Linux lets one argument of action-set hold.
const maxResult = 127 << 10

// parameters are those of every action in actions.yaml.
type parameters struct {
	Suggest, Clear      bool
	From, To, Direction string
	Port                json.RawMessage // a number or a string
}

// command returns the arguments of the firewall command that has the action's name.
func (p parameters) command(action string) []string {
	args := []string{"firewall", action, "--format", "json"}
	for _, flag := range [][2]string{{"--from", p.From}, {"--to", p.To}, {"--direction", p.Direction}} {
		if flag[1] != "" {
			args = append(args, flag[:]...)
		}
	}
	if p.Suggest {
		args = append(args, "--suggest")
	}
	if p.Clear {
		args = append(args, "--clear")
	}
	if len(p.Port) > 0 {
		args = append(args, "--", strings.Trim(string(p.Port), `"`))
	}
	return args
}

func runAction(c *cmdline.Call, name string) error {
	if name != "status" && name != "log" && name != "explain" {
		return fmt.Errorf("the charm has no action %q; use status, log or explain", name)
	}
	t := tools{c}
	var p parameters
	if err := t.get(&p, "action-get"); err != nil {
		return err
	}
	var stdout, stderr bytes.Buffer
	status := cmdline.Main(c.Context, c.Top, p.command(name), cmdline.Process{Stdout: &stdout, Stderr: &stderr, Env: c.Env})
	said := strings.TrimSpace(stderr.String())
	if status != 0 {
		return t.run(nil, "action-fail", strings.TrimPrefix(said, "ERROR "))
	}
	results := []string{}
	if said != "" {
		results = append(results, "warnings="+said)
	}
	if name == "status" {
		err := host.Use(host.OptionsOf(c), func(h *host.Host) error {
			state, err := h.Store.Load()
			if err == nil {
				results = append(results, fmt.Sprint("follows-model=", state.Firewall.Model.Following()))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	text := bytes.TrimSpace(stdout.Bytes())
	if len(text) > maxResult {
		if err := c.Output(stdout.Bytes()); err != nil {
			return err
		}
		var omitted int
		if text, omitted = firstItems(text, maxResult); omitted == 0 {
			return t.run(nil, "action-fail", "the JSON is too long for a result; it is in stdout")
		}
		results = append(results, fmt.Sprint("omitted=", omitted))
	}
	return t.run(nil, "action-set", append(results, "json="+string(text))...)
}

// firstItems cuts a JSON list down to limit bytes, and counts the items left out. Other JSON has none.
func firstItems(list []byte, limit int) (first []byte, omitted int) {
	var items []json.RawMessage
	_ = json.Unmarshal(list, &items)
	first = []byte("[")
	for ; len(items) > 0 && len(first)+len(items[0]) < limit; items = items[1:] {
		first = append(append(first, items[0]...), ',')
	}
	return append(bytes.TrimSuffix(first, []byte(",")), ']'), len(items)
}
