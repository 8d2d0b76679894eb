package nftables

import (
	"maps"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// Prefetch reads the table in the background, for the next Converge. What it read is
// used only if the kernel has seen no transaction since, so it saves time and never
// changes an outcome. The zero value is ready to Start.
type Prefetch struct{ next atomic.Pointer[reading] }

// reading is one Start. Converge takes its socket over, since closing one can take milliseconds.
type reading struct {
	conn       *kernel.Conn
	generation uint32
	table      chan *live // gives nil after an error, which Converge then meets itself
}

// Start begins to read the units' half of the table, or the whole. The caller holds the
// firewall's lock, because a transaction shows in the generation a moment before it does in the sets.
func (p *Prefetch) Start(whole bool) {
	conn, err := kernel.Open()
	if err != nil {
		return
	}
	r := &reading{conn: conn, table: make(chan *live, 1)}
	r.generation, err = conn.Generation()
	go func() {
		defer close(r.table)
		if err != nil {
			return
		}
		if l, err := readLive(conn); err == nil && l.readAhead(whole) == nil {
			r.table <- l
		}
	}()
	if unused := p.next.Swap(r); unused != nil {
		<-unused.table
		_ = unused.conn.Close() // it only read
	}
}

// open is kernel.Open, and also returns the prefetched table if that is still the kernel's.
func (p *Prefetch) open() (*kernel.Conn, *live, error) {
	r := p.next.Swap(nil)
	if r == nil {
		conn, err := kernel.Open()
		return conn, nil, err
	}
	l := <-r.table
	if now, err := r.conn.Generation(); err != nil || now != r.generation {
		l = nil
	}
	return r.conn, l, nil
}

// readAhead reads what an update will ask for, but for sets that may be very large.
func (l *live) readAhead(whole bool) error {
	if whole {
		if err := l.readAllRules(); err != nil {
			return err
		}
	}
	chains := maps.Clone(l.chains)
	deletePolicyChains(chains)
	for name := range chains {
		if _, err := l.rulesOf(name); err != nil {
			return err
		}
	}
	for name, s := range l.sets {
		if s.Flags&unix.NFT_SET_INTERVAL == 0 || isHashed(name) {
			continue
		}
		if _, err := l.elementsOf(name); err != nil {
			return err
		}
	}
	return nil
}
