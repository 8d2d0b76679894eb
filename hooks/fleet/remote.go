package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// InstallPath is the only file that a push installs or replaces.
	InstallPath = "/usr/local/bin/portcullis"

	inspectTimeout  = time.Minute
	transferTimeout = 10 * time.Minute
)

// The scripts are passed to sh in single quotes by whatever the login shell is,
// so they hold no single quote, backslash, line break or exclamation mark.
const (
	// inspectScript prints the system, the machine, the user, the portcullis that
	// PATH would find, and its checksum if it is one that a push may replace.
	inspectScript = `p=-; s=-; ` +
		`for f in /snap/bin/portcullis /usr/bin/portcullis ` + InstallPath + `; do [ -x $f ] && p=$f; done; ` +
		`if [ $p = ` + InstallPath + ` ]; then [ -L $p ] || s=$(sha256sum <$p | cut -c-64); fi; ` +
		`echo; echo ` + replyMark + `$(uname -s) $(uname -m) $(id -u) $p ${s:--}`

	// installScript reads the binary from standard input. It takes the old one's
	// place at once, and only if it is whole, runs here, and can read the state.
	installScript = `set -e; umask 022; mkdir -p /usr/local/bin; ` +
		`t=$(mktemp /usr/local/bin/.portcullis.XXXXXX); trap "rm -f $t" EXIT; trap "exit 1" HUP INT PIPE TERM; cat >$t; ` +
		`[ "$(sha256sum <$t | cut -c-64)" = $0 ] || { echo the copy is not whole >&2; exit 1; }; ` +
		`chmod 755 $t; $t spaces >/dev/null; sync $t; mv -f $t ` + InstallPath + `; sync /usr/local/bin`
)

// remote is one host, as far as it is known.
type remote struct {
	ssh []string // ssh's arguments, up to the command

	// These are set by inspect.
	machine string // as uname names it
	sudo    string // what to put before a command that needs root
	program string // the path of its portcullis, or empty
	sum     string // that program's SHA-256, or empty if it is not ours to replace
}

func (r *remote) inspect(ctx context.Context) error {
	output, err := r.run(ctx, inspectTimeout, "sh -c '"+inspectScript+"'", nil)
	if err != nil {
		return err
	}
	return r.parseInspection(output)
}

func (r *remote) parseInspection(output []byte) error {
	line, err := replyLine(output)
	if err != nil {
		return err
	}
	f := strings.Fields(withoutControls(string(line)))
	if len(f) != 5 || !slices.Contains([]string{"-", "/snap/bin/portcullis", "/usr/bin/portcullis", InstallPath}, f[3]) {
		return fmt.Errorf("cannot read the host's description %q; check that it has uname and id", line)
	}
	if f[0] != "Linux" {
		return fmt.Errorf("the host runs %q, not Linux; take it out of the inventory", f[0])
	}
	r.machine, r.program, r.sum = f[1], strings.TrimPrefix(f[3], "-"), strings.TrimPrefix(f[4], "-")
	if f[2] != "0" {
		r.sudo = "sudo -n "
	}
	return nil
}

// binaryToShip returns the binary to ship, or nil if the host's own will do. One that
// a package or a link provides is used as it is.
func (r *remote) binaryToShip(binaries []Binary) (*Binary, error) {
	i := slices.IndexFunc(binaries, func(b Binary) bool { return b.fits(r.machine) })
	switch {
	case i < 0 && r.program == "":
		return nil, fmt.Errorf("the host has no portcullis, and none here is built for %q; install it there, or name a build with --binary", r.machine)
	case i < 0, r.program != "" && (r.sum == "" || r.sum == binaries[i].sum):
		return nil, nil
	}
	return &binaries[i], nil
}

func (r *remote) install(ctx context.Context, b *Binary) error {
	if _, err := r.run(ctx, transferTimeout, r.sudo+"sh -c '"+installScript+"' "+b.sum, b.content); err != nil {
		return fmt.Errorf("cannot install %s: %w\nfix the cause, or install portcullis on the host yourself", InstallPath, err)
	}
	r.program = InstallPath
	return nil
}

// ask sends a request to the host's portcullis, over a new connection.
func (r *remote) ask(ctx context.Context, request Request, timeout time.Duration) (Reply, error) {
	request.Version = protocolVersion
	encoded, err := json.Marshal(request)
	if err != nil {
		return Reply{}, err
	}
	output, err := r.run(ctx, timeout, r.sudo+r.program+" firewall "+ReceiveCommand, encoded)
	if err != nil {
		return Reply{}, err
	}
	reply, err := parseReply(output)
	reply.Backend, reply.Error = withoutControls(reply.Backend), withoutControls(reply.Error)
	for _, lines := range [][]string{reply.Changes, reply.Warnings} {
		for i := range lines {
			lines[i] = withoutControls(lines[i])
		}
	}
	return reply, err
}
