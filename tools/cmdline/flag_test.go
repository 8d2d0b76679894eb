package cmdline_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"portcullis/tools/cmdline"
)

// parsed is what a command saw, or how its command line was refused.
type parsed struct {
	ran             bool
	all, quiet      bool
	names, args     []string
	code            int
	stdout, stderr  string
	format, timeout string
}

func (p parsed) String() string {
	if !p.ran {
		return fmt.Sprintf("exit %d: %s", p.code, strings.TrimSuffix(p.stderr, "\n"))
	}
	return fmt.Sprintf("all=%t quiet=%t names=%q args=%q", p.all, p.quiet, p.names, p.args)
}

// parse runs a program whose commands "any", "one", "tool" and "group inner" note what they are given.
func parse(args ...string) parsed {
	var p parsed
	command := func(name string, least, most int) *cmdline.Command {
		return &cmdline.Command{
			Name: name, Args: "THING", Summary: "Note things", MinArgs: least, MaxArgs: most, Terse: name == "tool",
			Flags: []cmdline.Flag{
				{Name: "all", Aliases: []string{"a"}},
				{Name: "quiet", Aliases: []string{"q"}},
				{Name: "name", Aliases: []string{"n", "label"}, Value: "NAME"},
				cmdline.FormatFlag(), cmdline.DurationFlag("timeout", "Wait"),
			},
			Run: func(c *cmdline.Call) error {
				p = parsed{
					ran: true, all: c.Bool("all"), quiet: c.Bool("quiet"), names: c.Strings("name"), args: c.Args,
					format: c.String("format"), timeout: c.Duration("timeout").String(),
				}
				return nil
			},
		}
	}
	top := &cmdline.Command{Name: "p", Subcommands: []*cmdline.Command{
		command("any", 0, cmdline.Many), command("one", 1, 1), command("tool", 0, 0),
		{Name: "group", Subcommands: []*cmdline.Command{command("inner", 0, 0)}},
	}}
	top.Find("any").Aliases = []string{"every"}
	var stdout, stderr bytes.Buffer
	code := cmdline.Main(context.Background(), top, args, cmdline.Process{Stdout: &stdout, Stderr: &stderr})
	p.code, p.stdout, p.stderr = code, stdout.String(), stderr.String()
	return p
}

func TestGrammar(t *testing.T) {
	for line, want := range map[string]string{
		"any x --name a y":         `all=false quiet=false names=["a"] args=["x" "y"]`,
		"any --name=a=b":           `all=false quiet=false names=["a=b"] args=[]`,
		"any --name=":              `all=false quiet=false names=[""] args=[]`,
		"any --name a,b --label c": `all=false quiet=false names=["a,b" "c"] args=[]`,
		"any --name --all":         `all=false quiet=false names=["--all"] args=[]`,
		"any --name -- x":          `all=false quiet=false names=["--"] args=["x"]`,
		"any -aqnx":                `all=true quiet=true names=["x"] args=[]`,
		"any -an x":                `all=true quiet=false names=["x"] args=[]`,
		"any -n=x":                 `all=false quiet=false names=["x"] args=[]`,
		"any --all --all=false":    `all=false quiet=false names=[] args=[]`,
		"any --all false":          `all=true quiet=false names=[] args=["false"]`,
		"any - -- --all -- -q":     `all=false quiet=false names=[] args=["-" "--all" "--" "-q"]`,
		"any help h":               `all=false quiet=false names=[] args=["help" "h"]`,
		"any -- --help":            `all=false quiet=false names=[] args=["--help"]`,
		"--root r group inner -a":  `all=true quiet=false names=[] args=[]`,
		"-a group --label=x inner": `all=true quiet=false names=["x"] args=[]`,
		"every x":                  `all=false quiet=false names=[] args=["x"]`,
		"any all name -- any":      `all=false quiet=false names=[] args=["all" "name" "any"]`,

		// The first fault on the line is the one reported, under the name that was typed.
		"tool --format xml --bogus": `exit 2: ERROR invalid value "xml" for option --format: unknown format "xml"`,
		"tool --bogus --format xml": "exit 2: ERROR option provided but not defined: --bogus",
		"tool -h --bogus":           "exit 2: ERROR option provided but not defined: --bogus",
		"tool -qa=x":                `exit 2: ERROR invalid value "x" for option -a: strconv.ParseBool: parsing "x": invalid syntax`,

		"tool --bogus":      "exit 2: ERROR option provided but not defined: --bogus",
		"tool --bogus=1":    "exit 2: ERROR option provided but not defined: --bogus",
		"tool --nam x":      "exit 2: ERROR option provided but not defined: --nam",
		"tool -endpoints":   "exit 2: ERROR option provided but not defined: -e",
		"tool -80":          "exit 2: ERROR option provided but not defined: -8",
		"tool -é":           "exit 2: ERROR option provided but not defined: -é",
		"tool --show-help":  "exit 2: ERROR option provided but not defined: --show-help",
		"tool --name":       "exit 2: ERROR option needs an argument: --name",
		"tool -an":          "exit 2: ERROR option needs an argument: -n",
		"tool --format xml": `exit 2: ERROR invalid value "xml" for option --format: unknown format "xml"`,
		"tool x y":          `exit 2: ERROR unrecognized args: ["x" "y"]`,

		"any --all=maybe":   "exit 2: ERROR invalid value \"maybe\" for option --all: it takes no value but true or false\nsee: p any --help",
		"any --format jsno": "exit 2: ERROR invalid value \"jsno\" for option --format: unknown format \"jsno\"\ndid you mean json?",
		"any --nam x":       "exit 2: ERROR option provided but not defined: --nam\ndid you mean --name?",
		"any --lable x":     "exit 2: ERROR option provided but not defined: --lable\ndid you mean --label?",
		"any -format json":  "exit 2: ERROR option provided but not defined: -f\ndid you mean --format?",
		"any --timeout 5":   "exit 2: ERROR invalid value \"5\" for option --timeout: write a time above zero with its unit, such as 90s or 5m\nsee: p any --help",
		"one":               "exit 2: ERROR too few arguments; expected THING\nsee: p one --help",
		"grup":              "exit 2: ERROR unknown command \"grup\"; did you mean \"group\"?\nsee: p --help",
		"inner":             "exit 2: ERROR unknown command \"inner\"; did you mean \"group inner\"?\nsee: p --help",
		"group zzz":         "exit 2: ERROR unknown command \"zzz\"\nsee: p group --help",
		"--all":             "exit 2: ERROR option --all comes with no command\nsee: p --help",
	} {
		if got := parse(strings.Fields(line)...).String(); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestLastUseWinsOverDefault(t *testing.T) {
	if p := parse("any"); p.format != "tabular" || p.timeout != "0s" {
		t.Errorf("with no flags: format %q, timeout %s", p.format, p.timeout)
	}
	if p := parse("any", "--format=json", "--timeout=90s", "--format", "yaml"); p.format != "yaml" || p.timeout != "1m30s" {
		t.Errorf("with flags: format %q, timeout %s", p.format, p.timeout)
	}
}

func TestHelpRunsNothing(t *testing.T) {
	for line, want := range map[string]string{
		"": "p COMMAND", "help": "p COMMAND", "group": "p group COMMAND", "group -h": "p group COMMAND",
		"one --help": "p one [options] THING", "one a b -ah": "p one [options] THING", "help group inner": "p group inner",
	} {
		if p := parse(strings.Fields(line)...); p.ran || p.code != 0 || p.stderr != "" || !strings.HasPrefix(p.stdout, "Usage: "+want) {
			t.Errorf("%q: %s\n%s", line, p, p.stdout)
		}
	}
}

// Any command line either runs the command, shows help or is a usage error. One
// that runs means the same when it is written out in full.
func FuzzGrammar(f *testing.F) {
	for _, line := range []string{"x -aqny --label=z -- -a", "--name", "-\xff", "--all=0 -n= -", "--=", "-h", "-a=1"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		p := parse(append([]string{"any"}, strings.Split(line, " ")...)...)
		if !p.ran {
			helped := p.code == 0 && strings.HasPrefix(p.stdout, "Usage: ")
			refused := p.code == cmdline.ExitUsage && p.stdout == "" && strings.HasPrefix(p.stderr, "ERROR ")
			if !helped && !refused {
				t.Fatalf("%s\n%s", p, p.stdout)
			}
			return
		}
		full := []string{"any", fmt.Sprint("--all=", p.all), fmt.Sprint("--quiet=", p.quiet)}
		for _, name := range p.names {
			full = append(full, "--name", name)
		}
		if again := parse(slices.Concat(full, []string{"--"}, p.args)...); again.String() != p.String() {
			t.Errorf("first %s\n then %s", p, again)
		}
	})
}

// A value or an argument reaches the command byte for byte.
func FuzzTextSurvives(f *testing.F) {
	for _, text := range []string{"", " a, b ", "--", "=x", "-h", "help", "\xff\n", "sl:::[]", "--generate-bash-completion"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := parse("any", "--name", text, "--name="+text, "-n", text, "-n="+text, "--", text)
		if !slices.Equal(p.names, []string{text, text, text, text}) || !slices.Equal(p.args, []string{text}) {
			t.Errorf("%q became %s", text, p)
		}
	})
}
