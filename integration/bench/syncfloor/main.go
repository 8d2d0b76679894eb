// Command syncfloor asks only what an idle sync must, and compares none of the
// answers, so its time is the least that one can take. It lists the firewall's table
// and looks at each file below the paths that it is given. Meanwhile it asks systemd,
// over one connection, whether the two timers run.
package main

import (
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

func main() {
	timers := make(chan error)
	go func() { timers <- askSystemd("portcullis-sync.timer", "portcullis-update-status.timer") }()
	if err := errors.Join(listTable(), statAll(os.Args[1:]), <-timers); err != nil {
		log.Fatal(err)
	}
}

func askSystemd(units ...string) error {
	conn, err := dbus.Dial("unix:path=/run/systemd/private")
	if err == nil {
		err = conn.Auth([]dbus.Auth{dbus.AuthExternal("0")})
	}
	for i := 0; err == nil && i < len(units); i++ {
		unit := conn.Object("org.freedesktop.systemd1", dbus.ObjectPath("/org/freedesktop/systemd1/unit/"+systemd.PathBusEscape(units[i])))
		_, err = unit.GetProperty("org.freedesktop.systemd1.Unit.ActiveState")
	}
	return err
}

func listTable() error {
	conn, err := kernel.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	table := kernel.Table{Family: kernel.Inet, Name: "portcullis"}
	_, chainsErr := conn.Chains(table.Family)
	_, rulesErr := conn.AllRules(table)
	sets, err := conn.Sets(table)
	if len(sets) == 0 {
		return errors.Join(err, errors.New("there is no table"))
	}
	for i := 0; err == nil && i < len(sets); i++ {
		if sets[i].Flags&unix.NFT_SET_INTERVAL != 0 { // the others are the kernel's to fill
			_, err = conn.Elements(table, sets[i].Name)
		}
	}
	return errors.Join(chainsErr, rulesErr, err)
}

func statAll(tops []string) (err error) {
	for _, top := range tops {
		err = errors.Join(err, filepath.Walk(top, func(_ string, _ fs.FileInfo, err error) error { return err }))
	}
	return err
}
