// Command portfloor does only what the disk and the kernel must for open-port, so
// its time is the least that one can take. It replaces two files durably, as for
// the state and the boot ruleset, and adds the port that it is given to a set.
package main

import (
	"encoding/binary"
	"errors"
	"log"
	"os"
	"slices"
	"strconv"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/disk"
)

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(text string) error {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return err
	}
	conn, err := kernel.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	batch := kernel.Batch{Table: kernel.Table{Family: kernel.Inet, Name: "floor"}}
	batch.AddElements("ports", slices.Values([]kernel.Element{{Key: binary.BigEndian.AppendUint16(nil, uint16(port))}}))
	private := disk.Attrs{Mode: 0o600}
	return errors.Join(disk.WriteFile("/var/lib/floor", make([]byte, 2<<10), private), conn.Commit(&batch),
		disk.WriteFile("/etc/floor", make([]byte, 12<<10), private))
}
