package yamlnode

import (
	"fmt"
	"math"
	"strings"
)

// Value returns a node as encoding/json would hold it, for data that has no fixed
// shape. As in Juju, a bare yes, no, on, off, y or n is a boolean, and a date is text.
func Value(n Node) any {
	switch {
	case n.IsNull():
		return nil
	case n.IsMap():
		values := map[string]any{}
		for _, pair := range n.Pairs() {
			values[pair.Name] = Value(pair.Value)
		}
		return values
	case n.IsList():
		values := []any{}
		for _, item := range n.List() {
			values = append(values, Value(item))
		}
		return values
	}
	text := n.Text()
	if n.node.Style != 0 && n.node.ShortTag() == "!!str" {
		return text
	}
	if value, ok := ParseBool(text); ok {
		return value
	}
	if letter := strings.ToLower(text); letter == "y" || letter == "n" {
		return letter == "y"
	}
	var number any
	if tag := n.node.ShortTag(); tag != "!!int" && tag != "!!float" || n.node.Decode(&number) != nil {
		return text
	}
	if f, ok := number.(float64); ok && (math.IsInf(f, 0) || math.IsNaN(f)) {
		n.Fail(fmt.Sprintf("%s is %q, which JSON cannot hold", n.what, text), "write a finite number, or quote it")
		return nil
	}
	return number
}
