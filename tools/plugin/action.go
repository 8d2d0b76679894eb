package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"portcullis/unitstate"
)

// actionWait bounds the wait for one application's units. An action queues behind any hook on its machine.
const actionWait = "--wait=2m"

// task is one unit's run of an action, as the client prints it.
type task struct {
	// Host is the unit. Only "juju show-operation" gives it.
	Host    string `json:"host"`
	Status  string `json:"status"`
	Message string `json:"message"`
	Results struct {
		JSON     string `json:"json"`
		Warnings string `json:"warnings"`
		// FollowsModel is given by the status action, but not by the charm's first revision.
		FollowsModel string `json:"follows-model"`
		// If Omitted is set, JSON was cut short and Stdout has all of it.
		Omitted string `json:"omitted"`
		Stdout  string `json:"stdout"`
	} `json:"results"`
}

// answer is what an action returned on one host, or why it returned nothing.
type answer[T any] struct {
	value    T
	warnings []string
	// noModel is set if the machine says that it follows none.
	noModel bool
	err     error
}

// actionLine returns the command that runs an action on units of one application.
func (j *client) actionLine(units, action []string) []string {
	command := "run"
	if !j.version.atLeast(version{3, 0}) {
		command = "run-action"
	}
	return j.inModel(command, slices.Concat([]string{actionWait, "--format", "json"}, units, action)...)
}

// byApplication returns the units to ask, in one list for each application, as Juju requires.
func byApplication(hosts []*host) (lists [][]string) {
	units := map[string][]string{}
	for _, h := range hosts {
		if app := unitstate.ApplicationOf(h.unit); h.canAnswer() {
			units[app] = append(units[app], h.unit)
		}
	}
	for _, app := range slices.Sorted(maps.Keys(units)) {
		lists = append(lists, units[app])
	}
	return lists
}

// ask runs an action, given with its parameters, on each host that has a unit of ours.
func ask[T any](j *client, hosts []*host, action ...string) map[*host]answer[T] {
	byUnit := map[string]answer[T]{}
	for _, units := range byApplication(hosts) {
		tasks, err := j.runTasks(units, action)
		for _, unit := range units {
			t, found := tasks[unit]
			if !found { // Juju 2.9 gives the unit's tag
				t = tasks["unit-"+strings.ReplaceAll(unit, "/", "-")]
			}
			byUnit[unit] = answerOf[T](t, err)
		}
	}
	answers := map[*host]answer[T]{}
	for _, h := range hosts {
		if h.canAnswer() {
			answers[h] = byUnit[h.unit]
		} else if h.unit != "" {
			answers[h] = answer[T]{err: fmt.Errorf("the agent of %s is %s", h.unit, h.agent.Current)}
		}
	}
	return answers
}

// runTasks runs an action on units of one application, and returns its tasks by unit.
func (j *client) runTasks(units, action []string) (tasks map[string]task, err error) {
	// The client fails if any task does, and still prints them all.
	text, err := j.run("", j.actionLine(units, action)...)
	if json.Unmarshal(text, &tasks) == nil {
		return tasks, err
	} else if err == nil {
		return nil, errors.New("the action could not be queued")
	}
	// If one is late it prints none, but from Juju 3.0 it has named the operation that holds them.
	refused, _ := errors.AsType[refusal](err)
	_, rest, named := strings.Cut(refused.progress, "Running operation ")
	if !named {
		return nil, err
	}
	id, _, _ := strings.Cut(rest, " ")
	operation, showErr := read[struct {
		Tasks map[string]task `json:"tasks"`
	}](j, j.inModel("show-operation", id)...)
	if showErr != nil {
		return nil, err
	}
	tasks = map[string]task{}
	for _, t := range operation.Tasks {
		tasks[t.Host] = t
	}
	return tasks, nil
}

// answerOf decodes a task. clientErr is the cause if the task has none of its own.
func answerOf[T any](t task, clientErr error) (a answer[T]) {
	if t.Status != "completed" {
		if t.Message == "" && clientErr != nil {
			t.Message = clientErr.Error()
		}
		a.err = errors.New(oneLine(cmp.Or(t.Message, "the action is "+cmp.Or(t.Status, "missing"))))
		return a
	}
	for line := range strings.Lines(t.Results.Warnings) {
		a.warnings = append(a.warnings, oneLine(strings.TrimPrefix(line, "WARNING ")))
	}
	a.noModel = t.Results.FollowsModel == "false"
	text := t.Results.JSON
	if t.Results.Omitted != "" {
		text = t.Results.Stdout
	}
	if err := json.Unmarshal([]byte(text), &a.value); err != nil {
		a.err = fmt.Errorf("cannot read the action's result: %w", err)
	}
	return a
}

// oneLine makes a machine's text safe for a table on the operator's terminal.
func oneLine(text string) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "\n", "; ")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
