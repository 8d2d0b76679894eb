package sockets

import (
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// configuredPorts returns the ports that sshd would listen on if it started now.
func (s SSHServer) configuredPorts() []uint16 {
	c := sshdConfig{server: s, seen: map[string]bool{}}
	c.include("/etc/ssh/sshd_config")
	if !c.found {
		c.include("/usr/etc/ssh/sshd_config") // SUSE's packaged default
	}
	c.readOptions(s.read("/etc/default/ssh"), "SSHD_OPTS")
	c.readOptions(s.read("/etc/sysconfig/sshd"), "OPTIONS")
	return slices.Concat(c.ports, s.socketUnitPorts("ssh.socket"), s.socketUnitPorts("sshd.socket"))
}

// sshdConfig gathers ports from sshd_config(5) and from sshd's command line.
type sshdConfig struct {
	server SSHServer
	seen   map[string]bool // files already read, so that an Include loop ends
	found  bool            // whether any file had content
	ports  []uint16
}

func (c *sshdConfig) include(pattern string) {
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join("/etc/ssh", pattern)
	}
	for _, path := range c.server.glob(filepath.Clean(pattern)) {
		if c.seen[path] {
			continue
		}
		c.seen[path] = true
		for line := range strings.Lines(c.server.read(path)) {
			c.found = true
			c.readDirective(line)
		}
	}
}

// readDirective reads "Keyword value..." or "Keyword=value...".
func (c *sshdConfig) readDirective(line string) {
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	end := strings.IndexAny(line, " \t=")
	if end < 0 || line[0] == '#' {
		return
	}
	values := words(strings.TrimLeft(line[end:], " \t="))
	if len(values) == 0 {
		return
	}
	switch strings.ToLower(line[:end]) {
	case "port":
		c.ports = appendPort(c.ports, values[0])
	case "listenaddress":
		if _, port, err := net.SplitHostPort(values[0]); err == nil {
			c.ports = appendPort(c.ports, port)
		}
	case "include":
		for _, pattern := range values {
			c.include(pattern)
		}
	}
}

// readOptions reads the flags that a distribution's environment file gives sshd in variable.
func (c *sshdConfig) readOptions(text, variable string) {
	for line := range strings.Lines(text) {
		value, ok := strings.CutPrefix(strings.TrimSpace(line), variable+"=")
		if !ok {
			continue
		}
		args := words(strings.Join(words(value), " "))
		for i, arg := range args {
			if len(arg) < 2 {
				continue
			}
			flag, operand := arg[:2], arg[2:]
			if operand == "" && i+1 < len(args) {
				operand = args[i+1]
			}
			switch flag {
			case "-p":
				c.ports = appendPort(c.ports, operand)
			case "-o":
				c.readDirective(operand)
			case "-f":
				c.include(operand)
			}
		}
	}
}

// words splits text at unquoted white space, up to a word that starts a comment.
func words(text string) []string {
	var (
		all   []string
		word  strings.Builder
		quote rune
	)
	for _, r := range text + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(r)
		case r == '"' || r == '\'':
			quote = r
		case r == '#' && word.Len() == 0:
			return all
		case r != ' ' && r != '\t':
			word.WriteRune(r)
		case word.Len() > 0:
			all = append(all, word.String())
			word.Reset()
		}
	}
	return all
}

func appendPort(ports []uint16, text string) []uint16 {
	if port, err := strconv.ParseUint(text, 10, 16); err == nil && port != 0 {
		return append(ports, uint16(port))
	}
	return ports
}

// socketUnitPorts returns the ListenStream ports of a systemd socket unit,
// after its drop-ins have added to the list or reset it.
func (s SSHServer) socketUnitPorts(unit string) []uint16 {
	// In order of precedence, for the unit itself and for drop-ins of one name.
	dirs := []string{
		"/etc/systemd/system", "/run/systemd/system", "/run/systemd/generator",
		"/usr/lib/systemd/system", "/lib/systemd/system",
	}
	var text string
	for _, dir := range dirs {
		if text = s.read(dir + "/" + unit); text != "" {
			break
		}
	}
	if text == "" {
		return nil
	}
	dropIns := map[string]string{}
	for _, dir := range slices.Backward(dirs) {
		for _, path := range s.glob(dir + "/" + unit + ".d/*.conf") {
			dropIns[filepath.Base(path)] = path
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		text += "\n" + s.read(dropIns[name])
	}

	var ports []uint16
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		if strings.TrimSpace(key) != "ListenStream" {
			continue
		}
		switch value = strings.TrimSpace(value); {
		case value == "":
			ports = nil
		case !strings.HasPrefix(value, "vsock"):
			ports = appendPort(ports, value[strings.LastIndexByte(value, ':')+1:])
		}
	}
	return ports
}
