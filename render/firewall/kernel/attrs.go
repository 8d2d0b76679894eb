package kernel

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Attrs is a run of netlink attributes, or the value of one. Its With methods
// append, as the built-in does. Its readers never fail: what is missing or
// malformed reads as the zero value.
type Attrs []byte

const (
	attrHeader = unix.SizeofNlAttr
	attrFlags  = unix.NLA_F_NESTED | unix.NLA_F_NET_BYTEORDER
)

func align(length int) int { return (length + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1) }

// With appends an attribute. It panics if the value is too long for one, since
// the kernel would silently read only a part of it.
func (a Attrs) With(kind uint16, value []byte) Attrs {
	a, start := a.open(kind)
	return append(a, value...).close(start)
}

// WithNested appends an attribute that holds others.
func (a Attrs) WithNested(kind uint16, value Attrs) Attrs {
	return a.With(kind|unix.NLA_F_NESTED, value)
}

// WithText appends a string.
func (a Attrs) WithText(kind uint16, value string) Attrs {
	a, start := a.open(kind)
	return append(append(a, value...), 0).close(start)
}

// WithNumber appends a number.
func (a Attrs) WithNumber(kind uint16, value uint32) Attrs {
	a, start := a.open(kind)
	return Attrs(binary.BigEndian.AppendUint32(a, value)).close(start)
}

// WithData appends an attribute that wraps a constant.
func (a Attrs) WithData(kind uint16, value string) Attrs {
	return a.WithNested(kind, Attrs{}.With(unix.NFTA_DATA_VALUE, []byte(value)))
}

// open begins an attribute in place. Its value is what is appended before close.
func (a Attrs) open(kind uint16) (_ Attrs, start int) {
	return binary.NativeEndian.AppendUint16(append(a, 0, 0), kind), len(a)
}

func (a Attrs) close(start int) Attrs {
	length := len(a) - start
	if length > 0xffff {
		panic("netlink attribute is too long")
	}
	binary.NativeEndian.PutUint16(a[start:], uint16(length))
	return append(a, make([]byte, align(length)-length)...)
}

// All yields the kind and value of each attribute.
func (a Attrs) All(yield func(uint16, Attrs) bool) {
	for len(a) >= attrHeader {
		length := int(binary.NativeEndian.Uint16(a))
		if length < attrHeader || length > len(a) ||
			!yield(binary.NativeEndian.Uint16(a[2:])&^attrFlags, a[attrHeader:length:length]) {
			return
		}
		a = a[min(align(length), len(a)):]
	}
}

// Get returns the value of the first attribute of a kind, or nil if there is none.
func (a Attrs) Get(kind uint16) Attrs {
	for found, value := range a.All {
		if found == kind {
			return value
		}
	}
	return nil
}

// Text returns an attribute as a string.
func (a Attrs) Text(kind uint16) string {
	text, _, _ := bytes.Cut(a.Get(kind), []byte{0})
	return string(text)
}

// Number returns an attribute as a number, whatever its width.
func (a Attrs) Number(kind uint16) uint64 {
	var number uint64
	for _, b := range a.Get(kind) {
		number = number<<8 | uint64(b)
	}
	return number
}

// Data returns the constant that an attribute wraps.
func (a Attrs) Data(kind uint16) []byte { return a.Get(kind).Get(unix.NFTA_DATA_VALUE) }
