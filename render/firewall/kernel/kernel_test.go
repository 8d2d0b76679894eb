package kernel

import (
	"bytes"
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"
)

func FuzzAttrs(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte{0xff, 0xff, 1, 0})
	f.Add([]byte{0, 200, 'x'})
	f.Add([]byte(Attrs{}.WithText(1, "abcd").WithNumber(2, 7)))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, value := range Attrs(data).All {
			if len(value) >= len(data) {
				t.Errorf("%x holds %x", data, value)
			}
		}
		if text := comment(data); !bytes.Contains(data, []byte(text)) {
			t.Errorf("%x has the comment %q", data, text)
		}
		data = data[:min(len(data), 60_000)]
		if attrs := (Attrs{}).With(1, data).WithNumber(2, 7); !bytes.Equal(attrs.Get(1), data) || attrs.Number(2) != 7 {
			t.Errorf("%x does not read back", data)
		}
	})
}

// A list of elements is one attribute, whose length would wrap around at 64 KiB.
func TestLongListsAreCutBetweenRanges(t *testing.T) {
	const ranges = 20_000
	batch := Batch{Table: Table{Inet, "t"}}
	batch.AddElements("s", func(yield func(Element) bool) {
		for i := range uint32(2 * ranges) {
			yield(Element{Key: binary.BigEndian.AppendUint32(nil, i), Stop: i%2 == 1})
		}
	})
	var next uint32
	for _, m := range batch.messages {
		for _, item := range Attrs(m.encoded[messageStart:]).Get(unix.NFTA_SET_ELEM_LIST_ELEMENTS).All {
			if e := decodeElement(item); binary.BigEndian.Uint32(e.Key) != next || e.Stop != (next%2 == 1) {
				t.Fatalf("element %d is %+v", next, e)
			}
			next++
		}
		if next%2 != 0 {
			t.Fatalf("a message ends inside range %d", next/2)
		}
	}
	if next != 2*ranges {
		t.Errorf("%d elements of %d were encoded", next, 2*ranges)
	}
}
