package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// database is the machine's list of users, or that of groups.
type database struct{ noun, name, idMap string }

// entry gives a file its numeric owner and group.
func (fsys filesystem) entry(f File) (entry, error) {
	uid, userErr := fsys.id(database{"user", "passwd", "/proc/self/uid_map"}, f.Owner, os.Geteuid())
	gid, groupErr := fsys.id(database{"group", "group", "/proc/self/gid_map"}, f.Group, os.Getegid())
	if err := errors.Join(userErr, groupErr); err != nil {
		return entry{}, fmt.Errorf("cannot set the owner of %s: %w", f.Path, err)
	}
	return entry{Mode: f.Mode, UID: uid, GID: gid, Data: f.Content}, nil
}

// id returns the number for a name, or the caller's for none. Under a scratch
// root it is -1 for an owner that is unknown or cannot be set.
func (fsys filesystem) id(db database, name string, callers int) (int, error) {
	if name == "" {
		return callers, nil
	}
	id, found := fsys.lookUp(db, name)
	switch {
	case fsys.root.Scratch() && (!found || id != callers && !db.mayChown(id)):
		return -1, nil
	case !found:
		return 0, fmt.Errorf("there is no %s %q; create it in the install hook, or correct render.yaml", db.noun, name)
	}
	return id, nil
}

func (fsys filesystem) lookUp(db database, name string) (int, bool) {
	if id, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(id), true
	}
	list, err := fsys.root.ReadFile("/etc/" + db.name)
	id, found := findID(string(list), name)
	if found || fsys.root.Scratch() && !errors.Is(err, fs.ErrNotExist) {
		return id, found
	}
	// A static program cannot ask LDAP or sssd itself.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	list, _ = exec.CommandContext(ctx, "/usr/bin/getent", "--", db.name, name).Output()
	return findID(string(list), name)
}

// findID searches text in the format of /etc/passwd or /etc/group.
func findID(list, name string) (int, bool) {
	for line := range strings.Lines(list) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > 2 && fields[0] == name {
			id, err := strconv.ParseUint(fields[2], 10, 31)
			return int(id), err == nil
		}
	}
	return 0, false
}

// mayChown reports whether the caller can make id a file's owner or group. In a user
// namespace, root can do so only for the IDs that are mapped.
func (db database) mayChown(id int) bool {
	if os.Geteuid() != 0 {
		return false
	}
	ranges, err := os.ReadFile(db.idMap)
	for line := range strings.Lines(string(ranges)) {
		var first, outside, count int64
		if n, _ := fmt.Sscan(line, &first, &outside, &count); n == 3 && first <= int64(id) && int64(id) < first+count {
			return true
		}
	}
	return err != nil
}
