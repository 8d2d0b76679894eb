//go:build integration

package manual_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

func TestManualCompletionInRealShells(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Put(lab.Checkout(t, "tools/manual/testdata/shop"), "/root/shop")
	host.Sh(`portcullis deploy ./shop --no-hooks
		portcullis deploy ./shop elsewhere --no-hooks --root /root/scratch
		touch "my policy.yaml" scratch.txt
		mkdir -p /usr/share/zsh/vendor-completions /usr/share/fish/vendor_completions.d
		portcullis completion bash >/usr/share/bash-completion/completions/portcullis
		portcullis completion zsh >/usr/share/zsh/vendor-completions/_portcullis
		portcullis completion fish >/usr/share/fish/vendor_completions.d/portcullis.fish
		ln -sf "$(command -v portcullis)" /usr/local/bin/open-port
		ln -s portcullis /usr/share/bash-completion/completions/open-port
		ln -s portcullis.fish /usr/share/fish/vendor_completions.d/open-port.fish`)

	// What follows each line once Tab is pressed.
	endings := map[string]string{
		"portcullis firew":                            "all ",
		"portcullis firewall disa":                    "ble ",
		"portcullis expose sh":                        "op ",
		"portcullis expose shop --endp":               "oints ",
		"portcullis expose shop --endpoints db,d":     "b-admin ",
		"portcullis expose shop --endpoints=db,d":     "b-admin ",
		"portcullis --root /root/scratch expose e":    "lsewhere ",
		"portcullis status --format=j":                "son ",
		"portcullis status --root scr":                "atch/",
		"portcullis hook sh":                          "op/0 ",
		"portcullis config shop port=1 de":            "bug=",
		"portcullis config shop debug=t":              "rue ",
		"portcullis attach-resource shop catalogue=m": "y policy.yaml ",
		"portcullis config shop --file=m":             "y policy.yaml ",
		"portcullis firewall load my":                 " policy.yaml ",
		"portcullis expose scr":                       "",
		"open-port 80 --endpoints db-":                "admin ",
	}
	lines := slices.Sorted(maps.Keys(endings))

	for _, shell := range [][2]string{
		{"bash --norc", "source /usr/share/bash-completion/bash_completion"},
		{"bash --norc", "source <(portcullis completion bash)"},
		{"zsh -f", "bindkey -e; autoload compinit; compinit -u"},
		{"zsh -f", "bindkey -e; autoload compinit; compinit -u; unfunction _portcullis; source <(portcullis completion zsh)"},
	} {
		got := strings.Split(host.Feed(strings.Join(lines, "\n")+"\n", "zsh", "-fc", lab.TabCompleter, "completer", shell[0], shell[1]), "\n")
		for i, line := range lines {
			if want := line + endings[line] + "@"; i >= len(got) || got[i] != want {
				t.Errorf("%s: no %q in %q", shell, want, got[min(i, len(got)-1)])
			}
		}
	}

	// fish can be asked what Tab would offer.
	script := `while read -l line; echo (complete -C $line | string replace -r '\t.*' ''); end`
	got := strings.Split(host.Feed(strings.Join(lines, "\n")+"\n", "fish", "-c", script), "\n")
	for i, line := range lines {
		want := ""
		if endings[line] != "" {
			want = line[strings.LastIndex(line, " ")+1:] + strings.TrimSuffix(endings[line], " ")
		}
		if got[i] != want {
			t.Errorf("fish offers %q for %q, want %q", got[i], line, want)
		}
	}
}

func TestManualPagesAreClean(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Run("portcullis", "manual", "man", "/root/man/man1")
	// One run over all the pages costs a tenth of a run for each.
	if out := host.TrySh("groff -man -ww -z -Tutf8 man/man1/*.1"); out.Code != 0 || out.Stderr != "" {
		t.Errorf("groff exits with %d: %s", out.Code, out.Stderr)
	}
	for page, want := range map[string]string{
		"portcullis":          "PORTCULLIS_ROOT",
		"portcullis run":      `portcullis run --unit dashboard/0 "opened-ports --endpoints"`,
		"open-port":           "open-port 8000-8099/udp --endpoints db,db-admin",
		"portcullis-firewall": "explain",
	} {
		out := host.TrySh("LC_ALL=C.UTF-8 man --warnings -M /root/man " + page)
		if out.Code != 0 || out.Stderr != "" || !strings.Contains(out.Stdout, want) {
			t.Errorf("man %s exits with %d, and should show %q:\n%s%s", page, out.Code, want, out.Stderr, out.Stdout)
		}
	}
}
