package plugin_test

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// juju stands in for the client of the version in $JUJU, and for its model, which it
// keeps in juju.json. It refuses what the real one does. Files beside that cause faults:
//
//	fail-COMMAND   the command fails
//	lost-MACHINE   the machine's agent is away
//	busy-MACHINE   a long hook there holds up every action
//	stuck-MACHINE  its unit is blocked, and stays in audit mode
//	drift-MACHINE  its kernel lacks some of its rules
//	own-MACHINE    its firewall was turned on by hand, and follows no model
//	log-MACHINE    its log, as JSON
//
// Each command line is added to the file "calls".
type juju struct {
	Apps    map[string]*app
	Users   map[string]*user
	Secrets map[string]*secret

	old   bool // Juju 2.9
	flags map[string]string
}

type app struct {
	Charm, Base         string
	Machines, RelatedTo []string
	Options             map[string]string
}

type user struct {
	Password, Access string
	Removed          bool
}

type secret struct {
	Password string
	Readers  []string
}

type object = map[string]any

func exists(path string) bool { _, err := os.Stat(path); return err == nil }

func refuseIf(bad bool, format string, args ...any) {
	if bad {
		fmt.Fprintf(os.Stderr, "ERROR "+format+"\n", args...)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	refuseIf(err != nil, "%v", err)
	return value
}

func jujuMain() {
	command := os.Args[1]
	if command == "portcullis" {
		must(0, syscall.Exec(must(exec.LookPath("juju-portcullis")), append([]string{"juju-portcullis"}, os.Args[2:]...), os.Environ()))
	}
	must(fmt.Fprintln(must(os.OpenFile("calls", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)), strings.Join(os.Args[1:], " ")))
	refuseIf(exists("fail-"+command), "connection is shut down")
	j := &juju{Apps: map[string]*app{}, Users: map[string]*user{}, Secrets: map[string]*secret{}, old: os.Getenv("JUJU")[0] == '2', flags: map[string]string{}}
	if exists("juju.json") {
		must(0, json.Unmarshal(must(os.ReadFile("juju.json")), j))
	}
	var args []string
	for rest := os.Args[2:]; len(rest) > 0; rest = rest[1:] {
		switch word := rest[0]; {
		case slices.Contains([]string{"-m", "-c", "--format", "--base", "--series", "--to", "--file", "--to-cidrs"}, word):
			j.flags[word], rest = rest[1], rest[1:]
		case word[0] == '-':
			j.flags[word] = "true"
		default:
			args = append(args, word)
		}
	}
	only := []string{"run-action", "--series"}
	if j.old {
		only = []string{"run", "--base", "--no-prompt", "secrets", "add-secret", "grant-secret", "remove-secret"}
	}
	for _, word := range only {
		refuseIf(slices.Contains(os.Args, word), "this version has no %s", word)
	}
	if reply := j.read(command, args); reply != nil {
		must(0, json.NewEncoder(os.Stdout).Encode(reply))
		return
	}
	j.change(command, args, func() string { return string(must(io.ReadAll(os.Stdin))) })
	must(0, os.WriteFile("juju.json", must(json.Marshal(j)), 0o644))
}

func (j *juju) read(command string, args []string) any {
	reply := object{}
	switch command {
	case "show-model":
		refuseIf(len(args) > 0 && args[0] != "cloud", "model lab:admin/%s not found", strings.Join(args, ""))
		users := object{}
		for name, u := range j.Users {
			if u.Access != "" {
				users[name] = object{"access": u.Access}
			}
		}
		reply["cloud"] = object{"name": "admin/cloud", "model-uuid": "6f1c2a54-0d3b-4c7e-9a18-5be0c4d7a921", "model-type": cmp.Or(os.Getenv("TYPE"), "iaas"),
			"controller-name": "lab", "agent-version": os.Getenv("JUJU"), "users": users}
	case "status":
		return j.status()
	case "show-application":
		for _, name := range args {
			reply[name] = object{"principal": !slices.Contains([]string{"portcullis", "ntp"}, j.Apps[name].Charm)}
		}
	case "users":
		users := []object{{"user-name": "admin"}}
		for name, u := range j.Users {
			if !u.Removed {
				users = append(users, object{"user-name": name})
			}
		}
		return users
	case "secrets":
		for name := range j.Secrets {
			reply["id-"+name] = object{"name": name}
		}
	case "config":
		if j.flags["--format"] == "" {
			return nil
		}
		settings := object{"mode": object{"source": "default", "value": "audit"}, "controller-secret": object{"source": "unset"}}
		for name, value := range j.Apps[args[0]].Options {
			settings[name] = object{"source": "user", "value": value}
		}
		reply["settings"] = settings
	case "run", "run-action":
		units := slices.IndexFunc(args, func(arg string) bool { return !strings.Contains(arg, "/") })
		for _, unit := range args[:units] {
			refuseIf(!strings.HasPrefix(args[0], unit[:strings.Index(unit, "/")+1]), "all units must be of the same application")
			key := unit
			if j.old {
				key = "unit-" + strings.ReplaceAll(unit, "/", "-")
			}
			reply[key] = j.act(unit, args[units], args[units+1:])
		}
		if tasks := must(json.Marshal(reply)); strings.Contains(string(tasks), `"status":"pending"`) {
			must(0, os.WriteFile("operation-7", tasks, 0o644))
			refuseIf(j.old, "timeout reached")
			fmt.Fprintf(os.Stderr, "Running operation 7 with %d tasks\n", units)
			refuseIf(true, "timed out waiting for results")
		}
	case "show-operation":
		var byUnit map[string]object
		must(0, json.Unmarshal(must(os.ReadFile("operation-"+args[0])), &byUnit))
		tasks := object{}
		for unit, task := range byUnit {
			task["host"], tasks[fmt.Sprint(len(tasks))] = unit, task
		}
		reply["tasks"] = tasks
	default:
		return nil
	}
	return reply
}

func (j *juju) change(command string, args []string, stdin func() string) {
	switch command {
	case "version":
		fmt.Println(os.Getenv("JUJU") + "-ubuntu-amd64")
	case "expose":
		refuseIf(j.Apps[args[0]] == nil, "application %q not found", args[0])
	case "deploy":
		a := &app{Charm: args[0], Base: cmp.Or(j.flags["--base"], j.flags["--series"]), Machines: strings.FieldsFunc(j.flags["--to"], func(r rune) bool { return r == ',' })}
		if a.Options = map[string]string{}; strings.HasPrefix(a.Charm, "/") {
			config := must(fs.ReadFile(must(zip.OpenReader(a.Charm)), "config.yaml"))
			refuseIf(j.old && strings.Contains(string(config), "type: secret"), `invalid config: option has unknown type "secret"`)
			a.Charm = "portcullis"
		}
		refuseIf(j.Apps[args[len(args)-1]] != nil, "application already exists")
		j.Apps[args[len(args)-1]] = a
	case "config":
		var file map[string]map[string]string
		if j.flags["--file"] == "-" {
			must(0, json.Unmarshal([]byte(stdin()), &file))
		}
		maps.Copy(j.Apps[args[0]].Options, file[args[0]])
		for _, pair := range args[1:] {
			name, value, _ := strings.Cut(pair, "=")
			if path, isFile := strings.CutPrefix(value, "@"); isFile {
				value = string(must(os.ReadFile(path)))
			}
			j.Apps[args[0]].Options[name] = value
		}
		refuseIf(j.Apps[args[0]].Options["trust"] != "", "trust: expected bool") // the setting of "juju trust"
	case "relate":
		ours, principal := j.Apps[strings.TrimSuffix(args[0], ":juju-info")], strings.TrimSuffix(args[1], ":juju-info")
		refuseIf(ours.Base != j.Apps[principal].Base, "principal and subordinate applications' bases must match")
		refuseIf(slices.Contains(ours.RelatedTo, principal), "relation already exists")
		ours.RelatedTo = append(ours.RelatedTo, principal)
	case "remove-application":
		if !exists("stuck-0") {
			delete(j.Apps, args[0])
		}
	case "add-user":
		refuseIf(j.Users[args[0]] != nil && (j.old || !j.Users[args[0]].Removed), "username unavailable")
		j.Users[args[0]] = &user{}
	case "change-user-password":
		lines := strings.Split(stdin(), "\n")
		refuseIf(len(lines) != 3 || lines[0] != lines[1], "Passwords do not match")
		j.Users[args[0]].Password = lines[0]
	case "grant":
		refuseIf(j.Users[args[0]].Access != "", "user already has access")
		j.Users[args[0]].Access = args[1]
	case "remove-user":
		refuseIf(j.flags["--yes"] == "", "user removal: aborted")
		j.Users[args[0]] = &user{Removed: true}
	case "add-secret":
		refuseIf(j.Secrets[args[0]] != nil, "secret with name %q already exists", args[0])
		j.Secrets[args[0]] = &secret{Password: stdin()}
		fmt.Println("secret:id-" + args[0])
	case "update-secret":
		j.secret(args[0]).Password = stdin()
	case "grant-secret":
		j.secret(args[0]).Readers = append(j.secret(args[0]).Readers, args[1])
	case "remove-secret":
		delete(j.Secrets, strings.TrimPrefix(args[0], "secret:id-"))
	default:
		refuseIf(true, "%q is not a juju command", command)
	}
}

func (j *juju) secret(uri string) *secret { return j.Secrets[strings.TrimPrefix(uri, "secret:id-")] }

// mode is what a unit of ours has made of its options: nothing, unless it can log in.
func (j *juju) mode(name, machine string) string {
	o := j.Apps[name].Options
	password := o["controller-password"]
	if s := j.secret(o["controller-secret"]); s != nil && slices.Contains(s.Readers, name) {
		password = s.Password
	}
	switch u := j.Users[o["controller-user"]]; {
	case u == nil || u.Access != "read" || u.Password != password:
		return "off"
	case exists("stuck-" + machine):
		return "audit"
	}
	return cmp.Or(o["mode"], "audit")
}

// status numbers each unit as its machine is.
func (j *juju) status() object {
	machines, apps := object{"9": object{}}, object{}
	for name, a := range j.Apps {
		units := object{}
		for _, id := range a.Machines {
			machines[id] = object{"hardware": "arch=" + os.Getenv("ARCH") + " cores=2"}
			units[name+"/"+id] = object{"machine": id, "subordinates": j.subordinates(name, id)}
		}
		system, channel, _ := strings.Cut(a.Base, "@")
		status := object{"charm-name": a.Charm, "units": units, "subordinate-to": a.RelatedTo, "base": object{"name": system, "channel": channel}}
		if j.old {
			delete(status, "base")
			status["os"], status["series"] = "ubuntu", a.Base
		}
		apps[name] = status
	}
	return object{"machines": machines, "applications": apps}
}

func (j *juju) subordinates(principal, machine string) object {
	units := object{}
	for name, a := range j.Apps {
		agent, workload := "idle", "active"
		if exists("lost-" + machine) {
			agent, workload = "lost", "unknown"
		}
		if slices.Contains(a.RelatedTo, principal) {
			if exists("stuck-"+machine) || j.mode(name, machine) == "off" {
				workload = "blocked"
			}
			units[name+"/"+machine] = object{"juju-status": object{"current": agent}, "workload-status": object{"current": workload, "message": j.mode(name, machine) + ": ..."}}
		}
	}
	return units
}

func (j *juju) act(unit, action string, parameters []string) object {
	name, machine, _ := strings.Cut(unit, "/")
	mode := j.mode(name, machine)
	results := object{"json": "[]"}
	switch {
	case exists("lost-"+machine) || exists("busy-"+machine):
		return object{"status": "pending"}
	case action == "status":
		results["json"] = fmt.Sprintf(`{"enabled":%t,"mode":%q,"in-sync":%t}`, mode != "off", mode, !exists("drift-"+machine))
		results["follows-model"] = fmt.Sprint(!exists("own-" + machine))
	case action == "explain" && len(parameters) == 1:
		return object{"status": "failed", "message": "the packet has no remote address"}
	case action == "explain":
		results["json"] = fmt.Sprintf(`{"verdict":"closed","rule":%q,"mode":%q}`, strings.Join(parameters, " "), mode)
	case slices.Contains(parameters, "clear=true"):
		must(0, os.RemoveAll("log-"+machine))
	case exists("log-" + machine):
		results = object{"json": "[]", "omitted": "1", "stdout": string(must(os.ReadFile("log-" + machine))), "warnings": "WARNING the log is full"}
	}
	return object{"status": "completed", "results": results}
}
