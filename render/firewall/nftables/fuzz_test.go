package nftables

import (
	"encoding/binary"
	"net/netip"
	"testing"

	"portcullis/unitstate/policy"
)

// A key that is laid out by the types of the log's set, as the kernel lays it out, comes back.
func FuzzLogKeyComesBack(f *testing.F) {
	f.Add([]byte("\x0a\x00\x00\x01\x0a\x00\x00\x02"), false, byte(6), uint16(443), uint16(2))
	f.Add([]byte("\xfd\x01"), true, byte(58), uint16(0), uint16(300))
	f.Fuzz(func(t *testing.T, addresses []byte, isIPv6 bool, protocol byte, port, link uint16) {
		part, size := LogPart{Family: policy.IPv4, Direction: policy.In, Verdict: policy.Closed}, 4
		if isIPv6 {
			part.Family, size = policy.IPv6, 16
		}
		both := make([]byte, 2*size)
		copy(both, addresses)
		fields := [][]byte{both[:size], both[size:], {protocol}, binary.BigEndian.AppendUint16(nil, port), binary.NativeEndian.AppendUint32(nil, uint32(link))}
		var key []byte
		for i, kind := range part.set().key {
			if len(fields[i]) != kind.length {
				t.Fatalf("field %d of the key has %d bytes", i, kind.length)
			}
			key = append(append(key, fields[i]...), make([]byte, -len(fields[i])&3)...)
		}
		want := Logged{LogPart: part, Protocol: policy.ProtocolOf(protocol).In(part.Family), Port: port, Interface: int(link), Packets: 7}
		want.Source, _ = netip.AddrFromSlice(fields[0])
		want.Destination, _ = netip.AddrFromSlice(fields[1])
		if got := part.decode(key, 7); got != want {
			t.Errorf("% x reads as %+v, want %+v", key, got, want)
		}
	})
}
