// Package manual makes man pages, the command reference and shell completion
// from the tree of commands, so that none of them can disagree with --help.
package manual

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/tools/cmdline"
)

// Tools returns the names of the hook tools below top that packages put on the
// PATH. Juju's client takes any juju-NAME there for a plugin, so those are left out.
func Tools(top *cmdline.Command) (names []string) {
	for _, command := range top.Visible() {
		if command.Terse && !strings.HasPrefix(command.Name, "juju-") {
			names = append(names, command.Name)
		}
	}
	return names
}

// ManPages returns a page for top, for each visible command below it and for
// each hook tool, by file name. The pages hold no date, so builds can be reproduced.
func ManPages(top *cmdline.Command) map[string][]byte {
	pages := map[string][]byte{}
	add := func(name string, command *cmdline.Command) {
		pages[pageName(name)+".1"] = manPage(top.Name, name, command)
	}
	add(top.Name, top)
	top.Walk(top.Name, add)
	for _, name := range Tools(top) {
		add(name, top.Find(name))
	}
	return pages
}

func pageName(name string) string { return strings.ReplaceAll(name, " ", "-") }

func manPage(program, name string, command *cmdline.Command) []byte {
	var r roff
	// Hyphenation would break flags and paths in two.
	fmt.Fprintf(&r, ".TH %q 1 \"\" Portcullis \"Portcullis Manual\"\n.nh\n.ad l\n", strings.ToUpper(pageName(name)))
	r.section("NAME")
	fmt.Fprintf(&r, "%s \\- %s\n", escape(pageName(name)), escape(command.Summary))
	r.section("SYNOPSIS")
	fmt.Fprintf(&r, "\\fB%s\\fR%s\n", escape(name), escape(strings.TrimPrefix(command.Usage(name), name)))
	r.section("DESCRIPTION")
	r.text(command.Summary + ".")
	for _, b := range blocks(command.Details) {
		if r.WriteString(".PP\n"); b.verbatim {
			r.verbatim(b.lines)
		} else {
			r.text(b.lines...)
		}
	}
	if len(command.Aliases) > 0 {
		r.WriteString(".PP\n")
		r.text("Aliases: " + strings.Join(command.Aliases, ", ") + ".")
	}
	if command.Run == nil {
		r.commands(name, command)
	} else if flags := command.VisibleFlags(); len(flags) > 0 {
		r.section("OPTIONS")
		for _, f := range flags {
			r.item(f.Synopsis(), f.Description())
		}
	}
	if len(command.Examples) > 0 {
		r.section("EXAMPLES")
		r.verbatim(command.Examples)
	}
	if name == program {
		r.conventions()
	}
	r.seeAlso(program, name, command)
	return []byte(r.String())
}

// block is a paragraph of a command's details, or a run of indented lines.
type block struct {
	lines    []string
	verbatim bool
}

func blocks(details string) []block {
	var all []block
	open := false
	for line := range strings.SplitSeq(details, "\n") {
		indented := strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
		switch {
		case strings.TrimSpace(line) == "":
			open = false
		case open && all[len(all)-1].verbatim == indented:
			all[len(all)-1].lines = append(all[len(all)-1].lines, line)
		default:
			all, open = append(all, block{[]string{line}, indented}), true
		}
	}
	return all
}

// roff is a page in the man macros.
type roff struct{ strings.Builder }

func (r *roff) section(heading string) { fmt.Fprintf(r, ".SH %s\n", heading) }

func (r *roff) text(lines ...string) {
	for _, line := range lines {
		if strings.HasPrefix(line, ".") {
			r.WriteString(`\&`)
		}
		r.WriteString(escape(line) + "\n")
	}
}

func (r *roff) verbatim(lines []string) {
	r.WriteString(".nf\n")
	r.text(lines...)
	r.WriteString(".fi\n")
}

func (r *roff) item(term, description string) {
	fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n", escape(term))
	r.text(description + ".")
}

func (r *roff) commands(name string, group *cmdline.Command) {
	r.section("COMMANDS")
	r.text(fmt.Sprintf("Each has a page of its own, named %s-COMMAND.", pageName(name)))
	section := ""
	for _, sub := range group.Visible() {
		if sub.Section != section {
			section = sub.Section
			fmt.Fprintf(r, ".SS %s\n", escape(section))
		}
		r.item(sub.Name, sub.Summary)
	}
}

func (r *roff) conventions() {
	r.section("EXIT STATUS")
	for _, c := range exitCodes() {
		r.item(c.name, c.meaning)
	}
	r.section("ENVIRONMENT")
	for _, c := range environment() {
		r.item(c.name, c.meaning)
	}
}

func (r *roff) seeAlso(program, name string, command *cmdline.Command) {
	pages := Tools(command)
	if name != program {
		pages = []string{program}
		if words := strings.Fields(name); len(words) > 2 {
			pages = append(pages, strings.Join(words[:len(words)-1], "-"))
		}
	}
	slices.Sort(pages)
	for i, page := range pages {
		pages[i] = `\fB` + escape(page) + `\fR(1)`
	}
	r.section("SEE ALSO")
	r.WriteString(strings.Join(pages, ",\n") + "\n")
}

// escape keeps text as it was typed, so that it can be pasted into a shell:
// roff would otherwise set dashes and quotes as their typographic kin.
func escape(text string) string {
	var b strings.Builder
	for _, c := range text {
		switch i := strings.IndexRune("\\-'`~^\"", c); {
		case i >= 0:
			b.WriteString([]string{`\e`, `\-`, `\(aq`, `\(ga`, `\(ti`, `\(ha`, `\(dq`}[i])
		case c > '~':
			fmt.Fprintf(&b, `\[u%04X]`, c)
		default:
			b.WriteRune(c)
		}
	}
	return b.String()
}
