package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// FromJSON decodes one JSON value as Python would: objects keep their order,
// and a number is a Float only if it is written with a point or an exponent.
func FromJSON(data []byte) (Value, error) {
	if !json.Valid(data) {
		return nil, errors.New("the value is not JSON; check its quotes and brackets")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decodeJSON(decoder)
}

func decodeJSON(decoder *json.Decoder) (Value, error) {
	token, err := decoder.Token()
	switch token := token.(type) {
	case bool:
		return Bool(token), nil
	case string:
		return String(token), nil
	case json.Number:
		if n, err := token.Int64(); err == nil {
			return Int(n), nil
		}
		if f, err := token.Float64(); err == nil && strings.ContainsAny(string(token), ".eE") {
			return Float(f), nil
		}
		return nil, fmt.Errorf("the number %s needs more than 64 bits; put it in quotes", token)
	case json.Delim:
		return decodeJSONItems(decoder, token == '{')
	}
	return None{}, err
}

func decodeJSONItems(decoder *json.Decoder, isObject bool) (Value, error) {
	var items []Value // an object's are its keys and values in turn
	for decoder.More() {
		item, err := decodeJSON(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil || !isObject {
		return NewList(items...), err
	}
	d := NewDict()
	for pair := range slices.Chunk(items, 2) {
		d.put(pair[0], pair[0], pair[1])
	}
	return d, nil
}

// parseJSON is the filter fromjson, which Jinja2 lacks.
func parseJSON(r *run, v Value) Value {
	text := asText(r, v, "read JSON from")
	r.spendItems(len(text))
	value, err := FromJSON([]byte(text))
	if err != nil {
		r.fail("%s", err)
	}
	return value
}

// toJSON is the filter tojson: sorted keys, ASCII only, and safe inside HTML.
func toJSON(r *run, v Value, args arguments) Value {
	p := &jsonPrinter{printer: printer{run: r}}
	if indent := bindArguments(r, args, "indent", None{})[0]; !isNone(indent) {
		p.newline, p.indent = "\n", repeat(r, " ", asWhole(r, indent))
	}
	p.json(v)
	return markup(p.text.String())
}

type jsonPrinter struct {
	printer
	newline string // with the current indentation; "" for all on one line
	indent  string
}

func (p *jsonPrinter) json(v Value) {
	p.enter()
	defer p.leave()
	switch v := v.(type) {
	case None:
		p.print("null")
	case Bool, Int, Float:
		p.print(strings.ToLower(toString(p.run, v)))
	case String:
		p.jsonString(string(v))
	case *List, tuple:
		p.jsonList("[", itemsOf(p.run, v), p.json, "]")
	case *Dict:
		p.jsonList("{", slices.SortedFunc(slices.Values(v.keys), func(a, b Value) int { return orderOf(p.run, a, b) }), func(key Value) {
			p.jsonString(asText(p.run, key, "make a JSON key of"))
			p.print(": ")
			p.json(v.values[key])
		}, "}")
	default:
		panic(misuse(p.run, "make JSON of", v))
	}
}

func (p *jsonPrinter) jsonList(opening string, items []Value, printItem func(Value), closing string) {
	if p.newline == "" || len(items) == 0 {
		p.list(opening, items, printItem, closing)
		return
	}
	outer := p.newline
	p.newline += p.indent
	for _, item := range items {
		p.print(opening, p.newline)
		printItem(item)
		opening = ","
	}
	p.newline = outer
	p.print(outer, closing)
}

func (p *jsonPrinter) jsonString(text string) {
	p.print(`"`)
	for _, unit := range utf16.Encode([]rune(text)) {
		c := rune(unit)
		switch i := strings.IndexRune("\"\\\b\f\n\r\t", c); {
		case i >= 0:
			p.print(`\`, `"\bfnrt`[i:i+1])
		case c < ' ' || c > '~' || strings.ContainsRune("<>&'", c):
			p.print(fmt.Sprintf(`\u%04x`, unit))
		default:
			p.print(string(c))
		}
	}
	p.print(`"`)
}
