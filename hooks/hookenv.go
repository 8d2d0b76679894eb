package hooks

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/hooks/charm"
	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/secret"
)

// hookEnv builds a hook's environment afresh, as Juju does, so that nothing of
// the caller's can change how a charm behaves. event is zero for a command.
func (r *Runner) hookEnv(state *unitstate.State, id toolapi.ContextID, event unitstate.Event, tools string) []string {
	hook, charmDir := event.Hook(), r.Dirs.CharmDir(id.Unit())
	env := []string{
		"PATH=" + tools + string(os.PathListSeparator) + cmp.Or(r.Env.Get("PATH"), disk.SystemPath),
		"PORTCULLIS_ROOT=" + r.Root.Dir(),
		"CHARM_DIR=" + charmDir,
		"JUJU_CHARM_DIR=" + charmDir,
		"JUJU_CONTEXT_ID=" + string(id),
		"JUJU_UNIT_NAME=" + id.Unit(),
		"JUJU_HOOK_NAME=" + hook,
		"JUJU_MODEL_NAME=portcullis",
		"JUJU_MODEL_UUID=" + state.ModelUUID,
		"JUJU_MACHINE_ID=0",
		"JUJU_VERSION=" + charm.JujuVersion,
		"JUJU_AGENT_SOCKET_ADDRESS=" + id.Socket(),
		"JUJU_AGENT_SOCKET_NETWORK=unix",
		"JUJU_SLA=unsupported",
		"JUJU_PRINCIPAL_UNIT=" + state.Units[id.Unit()].Principal,
		"JUJU_AVAILABILITY_ZONE=", "JUJU_API_ADDRESSES=", "CLOUD_API_VERSION=",
		"DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none", "LANG=C.UTF-8", "TERM=tmux-256color",
	}
	env = slices.Concat(env, relationEnv(state, id.Unit(), event), secret.Env(state, id.Unit(), event), storageEnv(state.Units[id.Unit()], event))
	if hook != "" {
		env = append(env, "JUJU_DISPATCH_PATH="+filepath.Join("hooks", hook))
	}
	for _, proxy := range []string{"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "NO_PROXY"} {
		env = append(env, "JUJU_CHARM_"+proxy+"="+cmp.Or(r.Env.Get(strings.ToLower(proxy)), r.Env.Get(proxy)))
	}
	if !r.Root.Scratch() && os.Geteuid() != 0 {
		// So that portcullis, called from the hook, finds the same state.
		env = append(env, "HOME="+r.Env.Get("HOME"), "XDG_STATE_HOME="+r.Env.Get("XDG_STATE_HOME"))
	}
	return env
}

// relationEnv returns the variables that place a hook in its relation, if it has one.
func relationEnv(state *unitstate.State, unit string, event unitstate.Event) []string {
	p, err := relation.Find(state, unit, event.Relation)
	if !event.InRelation() || err != nil {
		return nil
	}
	env := []string{
		"JUJU_RELATION=" + event.Endpoint, "JUJU_RELATION_ID=" + event.RelationID(),
		"JUJU_REMOTE_UNIT=" + event.RemoteUnit, "JUJU_REMOTE_APP=" + p.Other.Application,
	}
	switch {
	case event.Kind != unitstate.RelationDeparted:
		return env
	case p.Member.Left > 0:
		return append(env, "JUJU_DEPARTING_UNIT="+unit)
	}
	return append(env, "JUJU_DEPARTING_UNIT="+event.RemoteUnit)
}

// storageEnv returns the variables that tell a storage hook which instance it is for.
func storageEnv(unit *unitstate.Unit, event unitstate.Event) []string {
	for _, s := range unit.Storage {
		if s.ID == event.Storage {
			return []string{"JUJU_STORAGE_ID=" + s.ID, "JUJU_STORAGE_LOCATION=" + s.Dir, "JUJU_STORAGE_KIND=filesystem"}
		}
	}
	return nil
}
