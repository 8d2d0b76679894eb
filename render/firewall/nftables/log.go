package nftables

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"time"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// The log is a number of expiring sets, one for each family, direction, verdict and
// mode, so that a flood fills only its own. Each holds LogSize entries, and forgets
// one when no packet has renewed it for LogKeeps.
const (
	LogSize  = 8192
	LogKeeps = 72 * time.Hour
)

// LogPart identifies one set of the log.
type LogPart struct {
	Family    policy.Family
	Direction policy.Direction
	Verdict   policy.Verdict // Denied or Closed
	// Enforced is false for what was seen in audit mode.
	Enforced bool
}

func (p LogPart) name() string {
	mode := "audit"
	if p.Enforced {
		mode = "log"
	}
	return fmt.Sprintf("%s_%s_%s%d", mode, p.Direction, p.Verdict, p.Family)
}

func (p LogPart) set() expiringSet {
	address := addressType(p.Family)
	return expiringSet{name: p.name(), key: []dataType{address, address, protocolType(), portType(), interfaceType()}, size: LogSize, timeout: LogKeeps}
}

// logParts returns the sets of both modes, so that a change of mode keeps what was logged.
func logParts() []LogPart {
	var parts []LogPart
	for _, family := range families() {
		for _, enforced := range []bool{true, false} {
			for _, direction := range []policy.Direction{policy.In, policy.Out, policy.Forward} {
				parts = append(parts, LogPart{family, direction, policy.Denied, enforced})
				if direction != policy.Forward {
					parts = append(parts, LogPart{family, direction, policy.Closed, enforced})
				}
			}
		}
	}
	return parts
}

// logRules returns the rules that log a packet as a view sees it. They give no
// verdict, so a full set cannot change one.
func logRules(v view, verdict policy.Verdict, enforced bool) []term {
	var rules []term
	for _, family := range families() {
		log := func(condition term, port field) {
			rules = append(rules, join(isFamily(family), condition, remember(LogPart{family, v.direction, verdict, enforced}.name(), true,
				v.source(family), v.destination(family), protocolField(), port, v.facing().key()), back()))
		}
		withPorts := []policy.Protocol{policy.TCP, policy.UDP, policy.SCTP, policy.DCCP}
		var hasNone term
		for _, protocol := range withPorts {
			hasNone = join(hasNone, isOtherThan(protocol))
		}
		log(hasNone, noPort())
		if v.name != original {
			log(term{}, v.port(anyTransport))
			continue
		}
		for _, protocol := range withPorts { // nft knows the type of the original port only by the protocol
			log(isProtocol(family, protocol), v.port(protocol))
		}
	}
	return rules
}

// Logged is some packets that were shut out, or would have been. For a translated
// packet, the destination and port are those that the verdict was given on.
type Logged struct {
	LogPart
	Source, Destination netip.Addr
	Protocol            policy.Protocol
	Port                uint16
	// Interface is the index of the one that they came in by or, if outbound, would leave by.
	Interface int
	Packets   uint64
}

func (p LogPart) decode(key []byte, packets uint64) Logged {
	length := addressType(p.Family).length
	logged := Logged{LogPart: p, Packets: packets}
	logged.Source, _ = netip.AddrFromSlice(key[:length])
	logged.Destination, _ = netip.AddrFromSlice(key[length : 2*length])
	rest := key[2*length:] // each field takes 4 bytes
	logged.Protocol = policy.ProtocolOf(rest[0]).In(p.Family)
	logged.Port, logged.Interface = binary.BigEndian.Uint16(rest[4:]), int(binary.NativeEndian.Uint32(rest[8:]))
	return logged
}

// logParts returns the sets of the log that the kernel holds.
func (l *live) logParts() []LogPart {
	var held []LogPart
	for _, part := range logParts() {
		if _, wanted := part.set().describe(); l.sets[part.name()].KeyType == wanted.KeyType {
			held = append(held, part)
		}
	}
	return held
}

// Log reads the log, in no order, and says which of its sets are full. With no table it is empty.
func (b Backend) Log() (logged []Logged, full []LogPart, err error) {
	err = b.withLive(func(l *live) error {
		for _, part := range l.logParts() {
			elements, err := l.elementsOf(part.name())
			if err != nil {
				return err
			}
			// A listing can repeat an element if the set grows meanwhile.
			seen := make(map[string]bool, len(elements))
			for _, element := range elements {
				if !seen[string(element.Key)] {
					seen[string(element.Key)], logged = true, append(logged, part.decode(element.Key, element.Packets()))
				}
			}
			if max(len(seen), l.sets[part.name()].Count) >= LogSize {
				full = append(full, part)
			}
		}
		return nil
	})
	return logged, full, err
}

// ClearLog empties the log.
func (b Backend) ClearLog() error {
	return b.withLive(func(l *live) error {
		batch := kernel.Batch{Table: tableID()}
		for _, part := range l.logParts() {
			batch.FlushSet(part.name())
		}
		return l.conn.Commit(&batch)
	})
}
