package inventory

import (
	"fmt"
	"math"
	"strings"
	"unicode"

	"portcullis/unitstate/yamlnode"
)

// SSH is a host's "ssh" or "openSSH" block. A zero field is left to ssh's own
// configuration. Address and User are safe as arguments: neither begins with
// "-" or holds a space. Paths are as written, and may begin with "~/".
type SSH struct {
	Address string
	User    string
	Port    uint16
	KeyPath string

	HostKey string // the public key that the host must present; "ssh" only
	Bastion *SSH   // the host to jump through; "ssh" only

	ConfigPath string            // "openSSH" only
	Options    map[string]string // for -o, with booleans as yes and no; "openSSH" only
}

func readConnection(ssh, openSSH yamlnode.Node) *SSH {
	switch {
	case !ssh.IsNull() && !openSSH.IsNull():
		openSSH.Fail(`the host has both "ssh" and "openSSH"`, "keep one of them")
		return nil
	case !openSSH.IsNull():
		return readSSH(openSSH, "configPath", "options", "disableMultiplexing")
	default:
		return readSSH(ssh, "hostKey", "bastion")
	}
}

func readSSH(node yamlnode.Node, ownKeys ...string) *SSH {
	if node.IsNull() {
		return nil
	}
	fields := node.Fields(append([]string{"address", "user", "port", "keyPath"}, ownKeys...)...)
	ssh := &SSH{
		Address:    argument(fields["address"]),
		User:       argument(fields["user"]),
		KeyPath:    fields["keyPath"].Text(),
		HostKey:    strings.TrimSpace(fields["hostKey"].Text()),
		Bastion:    readSSH(fields["bastion"], ownKeys...),
		ConfigPath: fields["configPath"].Text(),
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
		switch value := option.Value.Text(); strings.ToLower(value) {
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

// argument reads a value that ssh must not mistake for an option, or hand to a shell as more than a word.
func argument(node yamlnode.Node) string {
	text := strings.TrimSpace(node.Text())
	unsafe := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_:%@", r)
	}
	if strings.HasPrefix(text, "-") || strings.ContainsFunc(text, unsafe) {
		node.Fail(fmt.Sprintf("%q cannot be given to ssh as a host or a user", text), `use letters, digits and ".-_:%@", and do not begin with "-"`)
	}
	return text
}
