package cmdline

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Page is a report for people: aligned tables, and lines of text between them.
type Page struct {
	out   *bytes.Buffer
	paint func(Colour, string) string
	rows  [][]cell
}

type cell struct {
	text   string
	colour Colour
}

// Table starts a table, after a blank line if anything came before.
func (p *Page) Table(headings ...string) {
	p.Gap()
	p.Row(headings...)
	for i := range headings {
		p.Colour(i, Bold)
	}
}

// Row adds a row to the table. Control characters show as spaces, so that a
// charm's message can neither break the table nor drive the terminal.
func (p *Page) Row(texts ...string) {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, text)
	}
	p.rows = append(p.rows, row)
}

// Colour colours a column of the row that was added last.
func (p *Page) Colour(column int, colour Colour) { p.rows[len(p.rows)-1][column].colour = colour }

// Linef ends the table, if there is one, and writes a line.
func (p *Page) Linef(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// Write ends the table, if there is one, and writes text as it is.
func (p *Page) Write(text []byte) (int, error) {
	p.endTable()
	return p.out.Write(text)
}

// Paint returns text in a colour, where colour is in use.
func (p *Page) Paint(colour Colour, text string) string { return p.paint(colour, text) }

// Gap writes a blank line, unless the page is empty.
func (p *Page) Gap() {
	if p.endTable(); p.out.Len() > 0 {
		p.out.WriteByte('\n')
	}
}

func (p *Page) endTable() {
	widths := map[int]int{}
	for _, row := range p.rows {
		for i, c := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(c.text))
		}
	}
	for _, row := range p.rows {
		var line strings.Builder
		for i, c := range row {
			line.WriteString(p.paint(c.colour, c.text))
			line.WriteString(strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.text)+2))
		}
		p.out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	p.rows = nil
}
