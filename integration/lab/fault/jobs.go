package fault

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"portcullis/integration/lab/jujuapi"
)

// A Job is one command. The numbers that it is given make each run a new change.
type Job struct {
	Name string
	// Script has N for the number.
	Script string
	// Finish is a script that takes over once it has made some of its commits; empty to run it again.
	Finish string
	// Prepare writes its input.
	Prepare func(h *Host, n int)
}

// Jobs returns every kind of command that the flag -jobs lets through, in groups
// that leave the host fit for any other.
func Jobs() [][]Job {
	return slices.DeleteFunc(allJobs(), func(group []Job) bool {
		return !slices.ContainsFunc(group, func(job Job) bool { return regexp.MustCompile(*only).MatchString(job.Name) })
	})
}

func allJobs() [][]Job {
	const direct, resolve = "env JUJU_UNIT_NAME=shop/0 portcullis ", "portcullis resolved shop/0"
	policy := func(h *Host, n int) {
		h.PutFiles(map[string]string{"/root/policy.yaml": fmt.Sprintf("rules: [{action: deny, source: [10.9.0.1, 10.8.%d.%d]}]", n/256, n%256)})
	}
	version := func(h *Host, n int) { h.PutFiles(map[string]string{"/root/shop/version": fmt.Sprint(n)}) }
	remote := func(h *Host, n int) {
		h.PutFiles(map[string]string{"/root/remote.yaml": fmt.Sprintf("related-units: {proxy/0: {data: {said: s%d, private-address: 10.5.%d.%d}}}", n, n/256, n%256)})
	}
	return [][]Job{
		{{Name: "open-port", Script: direct + "open-port $((20000 + N))"}, {Name: "close-port", Script: direct + "close-port $((20000 + N))"}},
		{{Name: "run", Script: `portcullis run --unit shop/0 "close-port $((N % 2 + 81)); open-port $((82 - N % 2)); render-set note=N; state-set note=N; portcullis expose shop --endpoints web --to-cidrs 10.2.$((N % 256)).0/24"`}},
		{{Name: "expose", Script: "portcullis expose shop --to-cidrs 10.1.0.0/16,10.3.$((N % 256)).0/24"}, {Name: "rollback", Script: "portcullis rollback"}},
		{{Name: "config", Script: "portcullis config shop count=N", Finish: resolve}},
		{{Name: "config of a daemon", Script: "portcullis config shop daemon=N", Finish: resolve}},
		{{Name: "attach-resource", Script: "portcullis attach-resource shop zip=policy.zip", Finish: resolve, Prepare: (*Host).putZIP}},
		{
			{Name: "overrides off", Script: "portcullis config shop overrides=false", Finish: resolve},
			{Name: "overrides on", Script: "portcullis config shop overrides=true", Finish: resolve},
		},
		{{Name: "refresh", Script: "portcullis refresh shop --path ./shop", Finish: resolve, Prepare: version}},
		{{Name: "firewall load", Script: "portcullis firewall load policy.yaml", Prepare: policy}},
		{{Name: "firewall disable", Script: "portcullis firewall disable"}, {Name: "firewall enable", Script: "portcullis firewall enable"}},
		{
			{Name: "deploy", Script: "portcullis deploy ./stall", Finish: "portcullis resolved stall/0"},
			{Name: "integrate two applications", Script: "portcullis integrate stall shop", Finish: "portcullis resolved stall/0 || " + resolve},
			{Name: "remove-application", Script: "portcullis remove-application stall", Finish: "portcullis remove-application stall || " + resolve},
		},
		{
			{Name: "integrate", Script: "portcullis integrate shop:web --remote remote.yaml", Prepare: remote},
			{Name: "remove-relation", Script: "portcullis remove-relation shop proxy"},
		},
		{{Name: "run-action", Script: "portcullis run-action shop/0 label text=tN"}},
		{
			{Name: "add-secret", Script: "portcullis add-secret login key=firstN"},
			{Name: "update-secret", Script: "portcullis update-secret login key=secondN --auto-prune"},
			{Name: "remove-secret", Script: "portcullis remove-secret login"},
		},
		{{Name: "audit mode", Script: "portcullis firewall enable --audit"}, {Name: "enforcing mode", Script: "portcullis firewall enable --enforce"}},
		{
			{Name: "follow", Script: "portcullis follow --from model.json --machine 0 --trust model", Prepare: putModel},
			{Name: "follow a change", Script: "portcullis follow --from model.json", Prepare: func(h *Host, n int) { putModel(h, n+1) }},
			{Name: "follow --stop", Script: "portcullis follow --stop"},
		},
	}
}

// putModel makes model.json, in which n decides who is trusted and what is
// exposed. It has too many machines for the state file to hold them itself.
func putModel(h *Host, n int) {
	model := jujuapi.Sample(h.IPv4, h.IPv6)
	for i := range 20 {
		model.Machines[fmt.Sprint(2+i)] = []string{fmt.Sprintf("10.6.%d.%d", n%256, 1+i)}
	}
	model.Applications["web"].Exposed = map[string]jujuapi.Exposure{"site": {Spaces: []string{"office"}, CIDRs: []string{fmt.Sprintf("10.7.%d.0/24", n%256)}}}
	text, err := json.Marshal(map[string]any{
		"status": model.FullStatus("3.6.4"), "spaces": model.ListSpaces(), "ports": map[string][]string{"web/0": {"80/tcp (site)", "8443/tcp (admin)"}},
	})
	h.Must(err)
	h.PutFiles(map[string]string{"/root/model.json": string(text)})
}

// Args returns the command line of the job's nth run.
func (j Job) Args(n int) []string {
	script := strings.NewReplacer("UNIT_NAME", "UNIT_NAME", "N", fmt.Sprint(n)).Replace(j.Script)
	return []string{"sh", "-c", "exec " + script}
}
