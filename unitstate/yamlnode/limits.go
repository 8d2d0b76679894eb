package yamlnode

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

const (
	// Over all of a file's documents, aliases may add maxAliasedValues values, and
	// one more for each byte of the file.
	maxAliasedValues = 1 << 20
	// They may add maxAliasedBytes of text, or maxGrowth times the file's size if that is more.
	maxAliasedBytes = 8 << 20
	maxGrowth       = 8

	maxTagDirective = 256
	maxQuotedKey    = 128
)

// size is what a value amounts to with its aliases expanded.
type size struct{ values, bytes int }

// aliasBudget is what aliases may still add to one file. It keeps the time and
// memory that reading a file takes in proportion to its size.
type aliasBudget struct {
	left    size
	anchors map[*yaml.Node]size
}

func newAliasBudget(fileSize int) *aliasBudget {
	return &aliasBudget{
		left:    size{values: maxAliasedValues + fileSize, bytes: max(maxAliasedBytes, maxGrowth*fileSize)},
		anchors: map[*yaml.Node]size{},
	}
}

// spend takes the aliases under n out of the budget, and returns n's size. It
// stops at the first alias that exceeds the budget or lies inside its own anchor.
func (b *aliasBudget) spend(n *yaml.Node) (total size, excess *yaml.Node) {
	if n.Kind == yaml.AliasNode {
		added, complete := b.anchors[n.Alias]
		b.left.values -= added.values
		b.left.bytes -= added.bytes
		if !complete || b.left.values < 0 || b.left.bytes < 0 {
			return size{}, n
		}
		return added, nil
	}
	total = size{values: 1, bytes: len(n.Value)}
	for _, child := range n.Content {
		inner, excess := b.spend(child)
		if excess != nil {
			return size{}, excess
		}
		total.values += inner.values
		total.bytes += inner.bytes
	}
	if n.Anchor != "" {
		b.anchors[n] = total
	}
	return total, nil
}

// longTagDirective returns the line of a %TAG directive that is too long, or 0.
// The parser copies a directive's prefix into every tag that uses it, so that it
// multiplies a file as an alias does, but before there are nodes to measure.
func longTagDirective(text []byte) int {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; len(line) > maxTagDirective && bytes.HasPrefix(line, []byte("%TAG")) {
			return number
		}
	}
	return 0
}
