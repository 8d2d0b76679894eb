package manual_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/tools/cmdline"
	"portcullis/tools/hooktool"
	"portcullis/tools/manual"
	"portcullis/tools/operator"
	"portcullis/tools/plugin"
)

var update = flag.Bool("update", false, "rewrite the command reference and the snap's apps")

func root() *cmdline.Command { return operator.Root(operator.Build{}) }

func TestReferenceIsCurrent(t *testing.T) {
	requireCurrent(t, "../../docs/reference/commands.md", manual.Markdown(root()))
}

// Snapcraft takes no app from a build, so the list is written into the snap's descriptions.
func TestSnapHasEveryTool(t *testing.T) {
	apps := []byte("\napps:\n")
	for _, name := range append([]string{"portcullis", plugin.Name}, manual.Tools(root())...) {
		apps = fmt.Appendf(apps, "  %s: {command: bin/%[1]s}\n", name)
	}
	for _, path := range []string{"../../snap/snapcraft.yaml", "../../snap/local/snap.yaml"} {
		text, err := os.ReadFile(path)
		list := regexp.MustCompile(`\napps:\n(  .*\n)*`)
		if err != nil || !list.Match(text) {
			t.Fatalf("%s has no apps (%v)", path, err)
		}
		requireCurrent(t, path, list.ReplaceAllLiteral(text, apps))
	}
}

func requireCurrent(t *testing.T, path string, want []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(got), string(want)); diff != "" {
		t.Errorf("%s is stale; run: go test ./tools/manual -update\n%s", path, diff)
	}
}

func TestEveryCommandExplainsItself(t *testing.T) {
	isHeadline := func(text string) bool {
		return text != "" && text[0] >= 'A' && text[0] <= 'Z' && !strings.HasSuffix(text, ".") && !strings.Contains(text, "\n")
	}
	root().Walk("portcullis", func(name string, command *cmdline.Command) {
		if !isHeadline(command.Summary) {
			t.Errorf("%s: summary %q is not one line with a capital and no full stop", name, command.Summary)
		}
		if len(command.Examples) == 0 {
			t.Errorf("%s has no example", name)
		}
		if (command.Args == "") != (command.MaxArgs == 0) {
			t.Errorf("%s shows the arguments %q but takes at most %d", name, command.Args, command.MaxArgs)
		}
		for _, f := range command.VisibleFlags() {
			if !isHeadline(f.Usage) {
				t.Errorf("%s --%s: usage %q is not one line with a capital and no full stop", name, f.Name, f.Usage)
			}
		}
		seen := map[string]bool{}
		for _, f := range command.AllFlags() {
			for _, spelling := range f.Spellings() {
				if seen[spelling] {
					t.Errorf("%s has two options spelt %s", name, spelling)
				}
				seen[spelling] = true
			}
			for _, choice := range f.Choices {
				if f.Check != nil && f.Check(choice) != nil {
					t.Errorf("%s offers --%s %s, and refuses it", name, f.Name, choice)
				}
			}
		}
	})
}

// walkAll is Command.Walk with the command itself and the hidden ones too.
func walkAll(name string, command *cmdline.Command, visit func(string, *cmdline.Command)) {
	visit(name, command)
	for _, sub := range command.Subcommands {
		walkAll(name+" "+sub.Name, sub, visit)
	}
}

// callsIn has bash read an example, and returns the arguments of each call that
// it would make to the named programs. Nothing is on the PATH, and bash's
// restricted mode refuses paths and writing, so nothing runs.
func callsIn(t *testing.T, example string, programs []string) [][]string {
	t.Helper()
	var script strings.Builder
	for _, program := range programs {
		script.WriteString(program + `() { printf '%s\037' "$FUNCNAME" "$@" >&3; echo >&3; }` + "\n")
	}
	example, _, _ = strings.Cut(example, " >")
	example, _, _ = strings.Cut(example, " <")
	// "juju exec ... -- COMMAND" runs its command.
	script.WriteString(`juju() { while (($#)) && [[ $1 != -- ]]; do shift; done; "${@:2}"; }` + "\n")
	script.WriteString("command_not_found_handle() { :; }; exec 3>&1; PATH=/nonexistent; set -r\n" + example)
	bash := exec.CommandContext(t.Context(), "bash", "--norc", "-c", script.String())
	bash.Dir, bash.Env = t.TempDir(), []string{"HOME=/home/user"}
	out, err := bash.Output()
	if err != nil {
		t.Errorf("bash cannot read %q: %v", example, err)
	}
	var calls [][]string
	for line := range strings.Lines(string(out)) {
		calls = append(calls, strings.Split(strings.TrimSuffix(line, "\037\n"), "\037"))
	}
	return calls
}

func TestExamplesParse(t *testing.T) {
	top := root()
	programs := map[string]*cmdline.Command{"portcullis": top, "juju-exec": operator.JujuExec("juju-exec"), "jujud": operator.Jujud()}
	names := []string{"portcullis", "juju-exec", "jujud"}
	var reached string
	for _, name := range names {
		walkAll(name, programs[name], func(name string, command *cmdline.Command) {
			if command.Run != nil {
				command.Run = func(*cmdline.Call) error { reached = name; return nil }
			}
		})
	}
	tools := names
	for _, sub := range top.Subcommands {
		if sub.Terse {
			programs[sub.Name], tools = sub, append(tools, sub.Name)
		}
	}
	for _, name := range names {
		walkAll(name, programs[name], func(name string, command *cmdline.Command) {
			shown := len(command.Examples) == 0
			for _, example := range command.Examples {
				calls := callsIn(t, example, tools)
				if len(calls) == 0 {
					t.Errorf("%s: example %q calls none of our programs", name, example)
				}
				for _, call := range calls {
					var out bytes.Buffer
					reached = ""
					if cmdline.Main(t.Context(), programs[call[0]], call[1:], cmdline.Process{Stdout: &out, Stderr: &out}); reached == "" {
						t.Errorf("%s: example %q does not parse:\n%s", name, example, &out)
					}
					shown = shown || strings.HasPrefix(reached+" ", name+" ")
				}
			}
			if !shown {
				t.Errorf("%s: no example is of the command itself", name)
			}
		})
	}
}

func TestManPagesCoverEveryCommand(t *testing.T) {
	pages := manual.ManPages(root())
	want := slices.DeleteFunc(append(hooktool.Names(), "portcullis"), func(name string) bool { return strings.HasPrefix(name, "juju-") })
	root().Walk("portcullis", func(name string, _ *cmdline.Command) { want = append(want, name) })
	for _, name := range want {
		if pages[strings.ReplaceAll(name, " ", "-")+".1"] == nil {
			t.Errorf("%s has no page", name)
		}
	}
	if len(pages) != len(want) || pages["portcullis-manual.1"] != nil {
		t.Errorf("%d pages, want %d and none for a hidden command", len(pages), len(want))
	}
}

func TestTextStaysText(t *testing.T) {
	top := &cmdline.Command{
		Name: "p", Summary: "Top",
		Subcommands: []*cmdline.Command{{
			Name: "c", Summary: "Take <all> of *", Run: func(*cmdline.Call) error { return nil },
			Details:  ".zip files\n'quoted' a\\b é\n    x | y\n\nLast.",
			Flags:    []cmdline.Flag{{Name: "with", Value: "ZIP|DIR", Usage: "A | B"}},
			Examples: []string{`p c --with "~/a"`},
		}},
	}
	for text, wants := range map[string][]string{
		string(manual.ManPages(top)["p-c.1"]): {
			".PP\n\\&.zip files\n\\(aqquoted\\(aq a\\eb \\[u00E9]\n.PP\n.nf\n    x | y\n.fi\n.PP\nLast.\n",
			`p c \-\-with \(dq\(ti/a\(dq`,
		},
		string(manual.Markdown(top)): {
			`Take \<all\> of \*.`, "```text\n    x | y\n```", "| `--with ZIP\\|DIR` | A \\| B |", "[c](#p-c)", "### p c\n",
		},
	} {
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in:\n%s", want, text)
			}
		}
	}
}
