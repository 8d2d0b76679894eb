package inventory

import (
	"fmt"
	"math"
	"os"
	"strings"

	"portcullis/render/firewall/policyfile/rulespec"
	"portcullis/unitstate/yamlnode"
)

// SSH is a host's "ssh" or "openSSH" block. A zero field is left to ssh's own
// configuration. Values are as written, so whoever runs ssh must check them first.
// A path may begin with "~/".
type SSH struct {
	Address string
	User    string
	Port    uint16
	KeyPath string

	HostKey    string            // the public key that the host must present
	Bastion    *SSH              // the host to jump through
	ConfigPath string            // the only configuration file that ssh is to read
	Options    map[string]string // for -o, with booleans as yes and no
}

func readConnection(reader *rulespec.Reader, ssh, openSSH yamlnode.Node) *SSH {
	if ssh.IsNull() {
		return readSSH(openSSH, "configPath", "disableMultiplexing")
	}
	if !openSSH.IsNull() {
		reader.Warn(openSSH, `the host has both "ssh" and "openSSH", so "openSSH" is not used`, "keep one of them")
	}
	return readSSH(ssh, "hostKey", "bastion", "ignoreSshConfig")
}

func readSSH(node yamlnode.Node, ownKeys ...string) *SSH {
	if node.IsNull() {
		return nil
	}
	fields := rulespec.Fields(node, append([]string{"address", "user", "port", "keyPath", "options"}, ownKeys...)...)
	ssh := &SSH{
		Address:    strings.TrimSpace(fields["address"].Text()),
		User:       strings.TrimSpace(fields["user"].Text()),
		KeyPath:    fields["keyPath"].Text(),
		HostKey:    strings.TrimSpace(fields["hostKey"].Text()),
		Bastion:    readSSH(fields["bastion"], ownKeys...),
		ConfigPath: fields["configPath"].Text(),
	}
	if fields["ignoreSshConfig"].Bool() {
		ssh.ConfigPath = os.DevNull
	}
	if ssh.Address == "" && node.IsMap() {
		node.Fail(`the connection has no "address"`, "give the host's address or DNS name")
	}
	if port := fields["port"].Int(); port < 0 || port > math.MaxUint16 {
		fields["port"].Fail(fmt.Sprintf("port %q is not valid", fields["port"].Text()), "use a number from 1 to 65535")
	} else {
		ssh.Port = uint16(port)
	}
	for _, option := range fields["options"].Pairs() {
		if ssh.Options == nil {
			ssh.Options = map[string]string{}
		}
		switch value := optionText(option.Value); strings.ToLower(value) {
		case "true":
			ssh.Options[option.Name] = "yes"
		case "false":
			ssh.Options[option.Name] = "no"
		default:
			ssh.Options[option.Name] = value
		}
	}
	return ssh
}

// optionText joins a list as ssh_config does. The schema allows a mapping too, which means nothing to ssh.
func optionText(node yamlnode.Node) string {
	if node.IsMap() {
		return ""
	}
	return strings.Join(node.Texts(), ",")
}
