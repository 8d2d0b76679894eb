package plugin

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"portcullis/render/firewall"
)

// Whatever a machine answers, only a completed task counts, and what is shown of it is one printable line.
func FuzzAnswerOf(f *testing.F) {
	f.Add(`{"status":"completed","results":{"json":"[{\"port\":80}]","warnings":"WARNING a\u001b[2J\nb"}}`)
	f.Add(`{"status":"completed","results":{"json":"[]","omitted":"1","stdout":"[{\"source\":\"\\u001b\"}]"}}`)
	f.Add(`{"status":"failed","message":"a\r\nb","results":{"json":"[{}]"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var given task
		if json.Unmarshal([]byte(text), &given) != nil {
			return
		}
		a := answerOf[[]firewall.LogEntry](given, nil)
		if given.Status != "completed" && (a.err == nil || len(a.value) > 0) {
			t.Errorf("a task that is %q gave %v, %v", given.Status, a.value, a.err)
		}
		shown := slices.Clone(a.warnings)
		if a.err != nil {
			shown = append(shown, a.err.Error())
		}
		for _, line := range shown {
			if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Errorf("%q would be shown", line)
			}
		}
	})
}

// Each machine of a status is listed once, and the unit that answers for it is one of ours that it holds.
func FuzzHosts(f *testing.F) {
	f.Add(`{"machines":{"10":{},"2":{"containers":{"2/lxd/0":{}}}},"applications":{"p":{"charm-name":"portcullis"},
		"web":{"units":{"web/0":{"machine":"2/lxd/0","subordinates":{"p/0":{},"nrpe/0":{}}},"web/1":{"machine":"7"}}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var m model
		if json.Unmarshal([]byte(text), &m) != nil {
			return
		}
		listed := map[string]bool{}
		for _, h := range m.hosts() {
			app, _, _ := strings.Cut(h.unit, "/")
			if listed[h.id] || h.unit != "" && (!slices.Contains(h.units, h.unit) || !slices.Contains(m.ours(), app)) {
				t.Errorf("machine %q is listed twice, or has the wrong unit %q", h.id, h.unit)
			}
			listed[h.id] = true
		}
		for id := range m.Machines {
			if !listed[id] {
				t.Errorf("machine %q is left out", id)
			}
		}
	})
}
