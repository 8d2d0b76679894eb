package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"portcullis/render/firewall/inventory"
	"portcullis/unitstate/diag"
)

// pinnedHost is the name under which an inventory's host key is looked up.
const pinnedHost = "portcullis-host"

// inventoryOptions are the ssh options that an inventory may set. None of them
// makes ssh run a program, so pushing somebody else's inventory runs none here.
func inventoryOptions() []string {
	return []string{
		"AddressFamily", "BatchMode", "BindAddress", "BindInterface", "CertificateFile", "CheckHostIP", "Ciphers",
		"Compression", "ConnectTimeout", "ConnectionAttempts", "ControlMaster", "ControlPath", "ControlPersist",
		"ForwardAgent", "GSSAPIAuthentication", "GlobalKnownHostsFile", "HostKeyAlgorithms", "HostKeyAlias",
		"IdentitiesOnly", "IdentityAgent", "IdentityFile", "KexAlgorithms", "LogLevel", "MACs",
		"PasswordAuthentication", "Port", "PreferredAuthentications", "ProxyJump", "PubkeyAcceptedAlgorithms",
		"PubkeyAuthentication", "ServerAliveCountMax", "ServerAliveInterval", "StrictHostKeyChecking",
		"TCPKeepAlive", "User", "UserKnownHostsFile",
	}
}

// checkLogin refuses what ssh, or a ProxyCommand that it hands a name to, could
// take for anything but data.
func checkLogin(l *inventory.SSH) error {
	plain := func(text, symbols string) bool {
		return !strings.HasPrefix(text, "-") && !strings.ContainsFunc(text, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(symbols, r)
		})
	}
	switch {
	case !plain(l.User, "._-:%@"):
		return fmt.Errorf(`%q cannot be given to ssh as a user; use letters, digits and ".-_:%%@", and do not begin with "-"`, l.User)
	case l.Address == "" || !plain(l.Address, "._-:%@"):
		return fmt.Errorf(`%q cannot be given to ssh as a destination; add an "ssh" block with the host's "address"`, l.Address)
	case strings.Contains(l.KeyPath, "${") || strings.ContainsFunc(l.KeyPath, unicode.IsControl):
		return fmt.Errorf("key path %q holds a variable or a control character; write the path out", l.KeyPath)
	case l.HostKey != "" && (len(strings.Fields(l.HostKey)) < 2 || strings.ContainsFunc(l.HostKey, unicode.IsControl)):
		return errors.New(`"hostKey" is not a public key; write its type and its base64 text on one line`)
	}
	for _, name := range slices.Sorted(maps.Keys(l.Options)) {
		if !slices.ContainsFunc(inventoryOptions(), func(known string) bool { return strings.EqualFold(known, name) }) {
			return fmt.Errorf("an inventory may not set the ssh option %q; set it in ssh's configuration file", name)
		}
		if value := l.Options[name]; value == "" || !plain(value, "._-:@/~,+^[]%") || strings.Contains(value, ",-") {
			return fmt.Errorf("ssh option %s has the value %q, which is not a plain word or path; set it in ssh's configuration file", name, value)
		}
	}
	if l.Bastion != nil {
		return checkLogin(l.Bastion)
	}
	return nil
}

// Hosts returns an inventory's hosts, or those that names selects, and reports
// every login that cannot be used, so that a push fails before it begins.
func Hosts(inv *inventory.Inventory, names []string) ([]inventory.Host, error) {
	hosts := inv.Hosts
	if len(names) > 0 {
		hosts = nil
	}
	for _, name := range names {
		host, err := inv.Find(name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(hosts, func(h inventory.Host) bool { return h.Name == host.Name }) {
			hosts = append(hosts, host)
		}
	}
	var problems diag.Problems
	for _, host := range hosts {
		if err := checkLogin(loginOf(host)); err != nil && !host.Local {
			problems.Add(diag.Problem{File: host.Origin.File, Line: host.Origin.Line, Cause: err.Error()})
		}
	}
	return hosts, problems.Err()
}

// loginOf leaves a host with no connection block to ssh's own configuration.
func loginOf(host inventory.Host) *inventory.SSH {
	return cmp.Or(host.SSH, &inventory.SSH{Address: host.Name})
}

// sshArgs returns ssh's options, "--" and the destination, for a login that
// checkLogin accepts. Files that they name are made in the folder scratch.
func sshArgs(l *inventory.SSH, config, scratch string) ([]string, error) {
	// ssh takes the first value that it is given for an option. A shared
	// connection is one that the old rules let in, so it would prove nothing.
	options := []string{"ControlMaster=no", "ControlPath=none", "BatchMode=yes", "RemoteCommand=none"}
	if l.KeyPath != "" {
		options = append(options, "IdentityFile="+pathOption(l.KeyPath))
	}
	if l.HostKey != "" {
		path, err := pinHostKey(l.HostKey, scratch)
		if err != nil {
			return nil, err
		}
		options = append(options, "UserKnownHostsFile="+pathOption(path), "GlobalKnownHostsFile=/dev/null",
			"HostKeyAlias="+pinnedHost, "StrictHostKeyChecking=yes", "UpdateHostKeys=no", "CheckHostIP=no")
	}
	if l.Bastion != nil {
		jump, err := sshArgs(l.Bastion, config, scratch)
		if err != nil {
			return nil, err
		}
		for i, arg := range jump {
			jump[i] = diag.ShellQuote(strings.ReplaceAll(arg, "%", "%%"))
		}
		options = append(options, "ProxyCommand=ssh -W '[%h]:%p' "+strings.Join(jump, " "))
	}
	for _, name := range slices.Sorted(maps.Keys(l.Options)) {
		options = append(options, name+"="+l.Options[name])
	}
	options = append(options, "ConnectTimeout=10", "ServerAliveInterval=3", "ServerAliveCountMax=3", "ClearAllForwardings=yes", "LogLevel=ERROR")

	args := []string{"-T"}
	if config = cmp.Or(expandHome(l.ConfigPath), config); config != "" {
		args = append(args, "-F", config)
	}
	if l.Port != 0 {
		args = append(args, "-p", strconv.Itoa(int(l.Port)))
	}
	if l.User != "" {
		args = append(args, "-l", l.User)
	}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	return append(args, "--", l.Address), nil
}

// pathOption quotes a path as the value of an option that expands percent signs.
func pathOption(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(path) + `"`
}

func expandHome(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); inHome && err == nil {
		return home + "/" + rest
	}
	return path
}

func pinHostKey(key, scratch string) (string, error) {
	file, err := os.CreateTemp(scratch, "known_hosts")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintln(file, pinnedHost, key)
	return file.Name(), errors.Join(err, file.Close())
}
