package review

import (
	"bytes"
	_ "embed"
	"encoding/csv"
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"portcullis/overrides/enforcer"
)

//go:embed matrix.html
var matrixPage string

// Headings returns the matrix's Roles as people read them.
func (m Matrix) Headings() []string {
	headings := slices.Clone(m.Roles)
	if i := slices.Index(headings, AnyOtherRole); i >= 0 {
		headings[i] = "any other"
	}
	return headings
}

// OneLine returns a rule's text with single spaces, and "@" for the empty rule, which means the same.
func OneLine(text string) string {
	if text == "" {
		return "@"
	}
	return strings.Join(strings.Fields(text), " ")
}

// CSV returns the matrix for a spreadsheet.
func (m Matrix) CSV() []byte {
	var out bytes.Buffer
	w := csv.NewWriter(&out)
	write := func(cells ...[]string) {
		_ = w.Write(slices.Concat(cells...)) // A buffer takes every write.
	}
	write([]string{"service", "rule"}, notFormulas(m.Headings()...), []string{"changed", "text"})
	for _, row := range m.Rules {
		write(notFormulas(row.Service, row.Rule), row.Access, notFormulas(strconv.FormatBool(row.Changed), OneLine(row.Text)))
	}
	w.Flush()
	return out.Bytes()
}

// notFormulas puts an apostrophe before each character that could start a
// formula: at the start of a cell, or after one that some spreadsheets split cells at.
func notFormulas(cells ...string) []string {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		var text strings.Builder
		atStart := true
		for _, r := range cell {
			if atStart && (strings.ContainsRune("=+-@＝＋－＠", r) || text.Len() == 0 && unicode.IsControl(r)) {
				text.WriteByte('\'')
			}
			text.WriteRune(r)
			atStart = r == ';' || unicode.IsControl(r) || atStart && (unicode.IsSpace(r) || r == '"')
		}
		safe[i] = text.String()
	}
	return safe
}

// HTML returns the matrix as one page that needs nothing else.
func (m Matrix) HTML() []byte {
	var table bytes.Buffer
	table.WriteString(`<thead><tr><th scope="col">Service</th><th scope="col">Rule</th>`)
	for _, heading := range m.Headings() {
		fmt.Fprintf(&table, `<th scope="col" class="role">%s</th>`, html.EscapeString(heading))
	}
	table.WriteString("</tr></thead>\n<tbody>\n")
	for _, row := range m.Rules {
		mark := ""
		if row.Changed {
			mark = " <mark>changed</mark>"
		}
		fmt.Fprintf(&table, `<tr><td>%s</td><th scope="row"><span>%s</span>%s<code>%s</code></th>`,
			html.EscapeString(row.Service), html.EscapeString(row.Rule), mark, html.EscapeString(OneLine(row.Text)))
		for _, access := range row.Access {
			table.WriteString(`<td class="` + access + `">` + access + "</td>")
		}
		table.WriteString("</tr>\n")
	}
	table.WriteString("</tbody>")
	holds := "only the role named"
	if m.Implied {
		holds = "the role named and those that Keystone implies"
	}
	about := fmt.Sprintf("Each user holds %s, is in the domain %q, and has a %s-scoped token.", holds, m.Domain, m.Scope)
	title := m.Enforcer
	if m.Enforcer == "horizon" {
		title = "Horizon"
		about += " Horizon's policy only decides what the dashboard offers; each API enforces its own."
	}
	owner := "project"
	if m.Scope == enforcer.DomainScope {
		owner = "domain"
	}
	return []byte(strings.NewReplacer(
		"{{enforcer}}", html.EscapeString(title), "{{about}}", html.EscapeString(about), "{{owner}}", owner, "{{table}}", table.String(),
	).Replace(matrixPage))
}
