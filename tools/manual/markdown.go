package manual

import (
	"fmt"
	"strings"

	"portcullis/tools/cmdline"
)

// convention is something that holds for every command.
type convention struct{ name, meaning string }

func exitCodes() []convention {
	return []convention{
		{"0", "Success"},
		{"1", "Failure; the cause follows ERROR on standard error"},
		{"2", "A fault in the command line; nothing was changed"},
		{"other", "The status of the command or hook that run or hook ran, which may also be 1 or 2"},
	}
}

func environment() []convention {
	return []convention{
		{"PORTCULLIS_ROOT", "The default for --root"},
		{"JUJU_UNIT_NAME", "The unit that a hook tool acts for, outside a hook"},
		{"NO_COLOR", "If not empty, turns off colour, which is only ever used on a terminal"},
		{"XDG_STATE_HOME", "Where the state is kept for a user other than root, in place of ~/.local/state"},
	}
}

// Markdown returns the command reference: the help of every visible command.
func Markdown(top *cmdline.Command) []byte {
	var d document
	d.paragraph("# Commands")
	d.paragraph("<!-- Made from the commands' help. To change it, edit that and run: go test ./tools/manual -update -->")
	d.paragraph("`portcullis help COMMAND` and `man portcullis-COMMAND` show the same text. Options may come before or\n" +
		"after arguments, and `--` ends them. Hooks call the hook tools by their own names, with no `portcullis`.")
	d.conventions("Exit code", exitCodes())
	d.conventions("Variable", environment())
	d.commands(top.Name, top)
	section := ""
	top.Walk(top.Name, func(name string, command *cmdline.Command) {
		if command.Section != "" && command.Section != section {
			section = command.Section
			d.paragraph("## " + section)
		}
		d.command(name, command)
	})
	return []byte(strings.TrimSuffix(d.String(), "\n"))
}

type document struct{ strings.Builder }

func (d *document) paragraph(text string) { d.WriteString(text + "\n\n") }

func (d *document) code(language string, lines ...string) {
	d.paragraph("```" + language + "\n" + strings.Join(lines, "\n") + "\n```")
}

func (d *document) table(left, right string, rows [][2]string) {
	fmt.Fprintf(d, "| %s | %s |\n|---|---|\n", left, right)
	for _, row := range rows {
		fmt.Fprintf(d, "| %s | %s |\n", strings.ReplaceAll(row[0], "|", `\|`), prose(row[1]))
	}
	d.WriteString("\n")
}

func (d *document) conventions(heading string, all []convention) {
	var rows [][2]string
	for _, c := range all {
		rows = append(rows, [2]string{"`" + c.name + "`", c.meaning})
	}
	d.table(heading, "Meaning", rows)
}

func (d *document) commands(name string, group *cmdline.Command) {
	var rows [][2]string
	for _, sub := range group.Visible() {
		rows = append(rows, [2]string{fmt.Sprintf("[%s](#%s)", sub.Name, pageName(name+" "+sub.Name)), sub.Summary})
	}
	d.table("Command", "Summary", rows)
}

func (d *document) command(name string, command *cmdline.Command) {
	d.paragraph(strings.Repeat("#", 2+strings.Count(name, " ")) + " " + name)
	summary := prose(command.Summary) + "."
	if len(command.Aliases) > 0 {
		summary += " Aliases: `" + strings.Join(command.Aliases, "`, `") + "`."
	}
	d.paragraph(summary)
	d.code("text", command.Usage(name))
	for _, b := range blocks(command.Details) {
		if b.verbatim {
			d.code("text", b.lines...)
		} else {
			d.paragraph(prose(strings.Join(b.lines, "\n")))
		}
	}
	if command.Run == nil {
		d.commands(name, command)
	} else if flags := command.VisibleFlags(); len(flags) > 0 {
		var rows [][2]string
		for _, f := range flags {
			rows = append(rows, [2]string{"`" + f.Synopsis() + "`", f.Description()})
		}
		d.table("Option", "Meaning", rows)
	}
	if len(command.Examples) > 0 {
		d.code("sh", command.Examples...)
	}
}

// prose keeps plain text from being read as Markdown.
func prose(text string) string {
	var b strings.Builder
	for _, c := range text {
		if strings.ContainsRune("\\`*<>[|#", c) {
			b.WriteByte('\\')
		}
		b.WriteRune(c)
	}
	return b.String()
}
