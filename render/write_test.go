package render

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"portcullis/unitstate/disk"
)

func TestWriteChangesOnlyWhatDiffers(t *testing.T) {
	m := newMachine(t)
	changes := m.ok("reload web", set(conf("web", "1"), plain("/etc/other", "x"), tree("a=1")))
	m.same("changes", fmt.Sprint(changes), "[{/etc/web/conf changed } {/etc/other created } {/etc/web/tree/a created }]")

	before := m.listing("/", true)
	changes = m.ok("", set(conf("web", "1"), plain("/etc/other", "x"), tree("a=1")))
	m.same("changes", fmt.Sprint(changes), "[]")
	m.same("the machine", m.listing("/", true), before)

	before = m.listing("/etc/web", true)
	changes = m.ok("", set(conf("web", "1"), plain("/etc/other", "y"), tree("a=1")))
	m.same("changes", fmt.Sprint(changes), "[{/etc/other changed }]")
	m.same("the other files", m.listing("/etc/web", true), before)
}

func TestWhatWasThereComesBack(t *testing.T) {
	m := newMachine(t)
	m.put("/etc/web/tree/theirs/file", "by hand")
	m.put("/etc/precious", "untouched")
	m.put("/etc/same", "same")
	m.must(os.Chmod(m.dir+"/etc/web/conf", 0o600))
	m.must(os.Symlink("precious", m.dir+"/etc/link"))
	before := m.listing("/etc", false)

	m.ok("reload web", set(conf("web", "1"), plain("/etc/link", "ours"), plain("/etc/same", "same"), plain("/etc/new/deep/file", "x"), tree("a=1")))
	m.same("the link's target", m.get("/etc/precious"), "untouched")
	m.same("warnings", strings.Join(m.warnings, "\n"), "/etc/web/tree already holds files; they are set aside, and come back when it is no longer needed")
	m.ok("reload web", set(conf("web", "2"), plain("/etc/link", "ours"), tree("a=2")))
	if _, err := os.Lstat(m.dir + "/etc/new"); err == nil {
		t.Error("the folders made for a file outlasted it")
	}
	m.ok("reload web", set())
	m.same("/etc", m.listing("/etc", false), before)
	m.same("the record", fmt.Sprint(m.open(false).record), "{map[] map[] []}")
}

func TestAFolderThatGainedOtherFilesStays(t *testing.T) {
	m := newMachine(t)
	m.ok("", set(plain("/etc/new/ours", "x")))
	m.put("/etc/new/theirs", "y")
	m.ok("", set())
	m.same("their file", m.get("/etc/new/theirs"), "y")
}

func TestModesAndOwnersIgnoreTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	m := newMachine(t)
	m.put("/etc/passwd", "www:x:33:33::/:/bin/false\n")
	m.put("/etc/group", "adm:x:4:\r\n")
	m.ok("reload web", set(
		File{Path: "/srv/named", Mode: 0o640, Owner: "www", Group: "adm"},
		File{Path: "/srv/numbered", Mode: 0o755, Owner: "7", Group: "8"},
		File{Path: "/srv/unknown", Mode: 0o644, Owner: "no-such-user"},
		tree("live/a=1"),
	))
	m.same("modes", m.listing("/srv", false)+m.listing("/etc/web/tree", false),
		". drwxr-xr-x \nnamed -rw-r----- \nnumbered -rwxr-xr-x \nunknown -rw-r--r-- \n. drwxr-xr-x \nlive drwxr-xr-x \nlive/a -rw-r--r-- 1\n")
	for name, want := range map[string]disk.Owner{"named": {UID: 33, GID: 4}, "numbered": {UID: 7, GID: 8}} {
		if !(database{idMap: "/proc/self/uid_map"}).mayChown(want.UID) {
			want = disk.Owner{UID: os.Geteuid(), GID: os.Getegid()}
		}
		info, err := os.Stat(m.dir + "/srv/" + name)
		m.must(err)
		m.same(name, fmt.Sprint(*disk.AttrsOf(info).Owner), fmt.Sprint(want))
	}
}

func TestAnUnknownOwnerIsAnErrorOnTheRealMachine(t *testing.T) {
	_, err := (filesystem{}).entry(File{Path: "/etc/x", Owner: "no-such-user"})
	if err == nil || !strings.Contains(err.Error(), `/etc/x: there is no user "no-such-user"`) {
		t.Fatalf("got %v", err)
	}
}

func TestAFileSetThatCannotBeWrittenChangesNothing(t *testing.T) {
	for text, bad := range map[string][]Item{
		"is a folder where a file is wanted": {plain("/etc/web", "x")},
		"is a file where a folder is wanted": {plain("/etc/precious/below", "x")},
		"are both at":                        {plain("/etc/x", "1"), plain("/alias/x", "1")},
		"is inside":                          {plain("/etc/x", "1"), plain("/etc/x/y", "1")},
		"both as a file and as a folder":     {tree("live=1")},
		"device, pipe or socket":             {plain("/etc/pipe", "x")},
	} {
		t.Run(text, func(t *testing.T) {
			m := newMachine(t)
			m.put("/etc/precious", "x")
			m.must(os.Symlink("/etc", m.dir+"/alias"))
			m.must(syscall.Mkfifo(m.dir+"/etc/pipe", 0o600))
			first := plain("/etc/first", "1")
			_, err := m.converge(set(append([]Item{first, conf("cache", "1")}, bad...)...))
			if err == nil || !strings.Contains(err.Error(), text) {
				t.Fatalf("got %v", err)
			}
			entries, _ := os.ReadDir(m.dir + "/etc")
			m.same("/etc", fmt.Sprint(entries, m.reloads), "[p pipe - precious d web/] []")
		})
	}
}

func TestOwnersShareAPathOnlyIfTheyAgree(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(conf("web", "1")), set(conf("web", "1")))
	m.fails(`"/etc/web/conf" belongs to a, which wants other content`, "", set(conf("web", "1")), set(conf("web", "2")))
	m.fails(`"/etc/web/conf/x" overlaps "/etc/web/conf"`, "", set(conf("web", "1")), set(plain("/etc/web/conf/x", "2")))
	m.same("the file", m.get("/etc/web/conf"), "1")

	l := m.open(false)
	_, err := l.Write("a", set(conf("web", "2")))
	if _, ok := errors.AsType[*ConflictError](err); !ok {
		t.Fatalf("got %v, want a conflict until b agrees", err)
	}
	for _, owner := range []string{"b", "a"} {
		_, err = l.Write(owner, set(conf("web", "2")))
		m.must(err)
	}
	m.ok("reload web")

	m.ok("", set(), set(conf("web", "2")))
	m.same("the file while one is left", m.get("/etc/web/conf"), "2")
	m.ok("reload web", set(), set())
	m.same("the file", m.get("/etc/web/conf"), "packaged")
}

func TestCurrentSeesEveryKindOfDrift(t *testing.T) {
	for name, drift := range map[string]func(m *machine){
		"content":      func(m *machine) { m.must(os.WriteFile(m.dir+"/etc/web/conf", []byte("2"), 0o644)) },
		"mode":         func(m *machine) { m.must(os.Chmod(m.dir+"/etc/web/conf", 0o666)) },
		"file removed": func(m *machine) { m.must(os.Remove(m.dir + "/etc/web/conf")) },
		"tree removed": func(m *machine) { m.must(os.RemoveAll(m.dir + "/etc/web/tree")) },
		"in the tree":  func(m *machine) { m.put("/etc/web/tree/live/a", "2") },
		"stray file":   func(m *machine) { m.put("/etc/web/tree/live/README", "unparsable") },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			want := set(conf("web", "1"), tree("live/a=1"))
			want.Input = "input"
			m.ok("reload web", want)
			good := m.listing("/etc", false)
			current := func(input string) bool {
				yes, err := m.open(false).Current("a", input)
				m.must(err)
				return yes
			}
			m.same("current, for this input and another", fmt.Sprint(current("input"), current("other")), "true false")
			drift(m)
			m.same("current, drifted", fmt.Sprint(current("input"), len(m.open(false).Drifted("a"))), "false 1")
			m.ok("reload web", want)
			m.same("/etc", m.listing("/etc", false), good)
		})
	}
}

func TestANewTreeIsNewerThanAllOfTheOld(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(tree("live/a=1")))
	future := time.Now().Add(time.Hour)
	m.must(os.Chtimes(m.dir+"/etc/web/tree/live/a", future, future))
	m.ok("", set(tree("live/b=2")))
	for _, folder := range []string{"", "/live"} {
		if info, err := os.Stat(m.dir + "/etc/web/tree" + folder); err != nil || !info.ModTime().After(future) {
			t.Errorf("tree%s: %v, %v", folder, info, err)
		}
	}
}

func TestAReaderAlwaysFindsAWholeTree(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(tree("live/a=00")))
	stop, done := make(chan struct{}), make(chan string)
	go func() {
		defer close(done)
		for {
			select {
			case <-stop:
				return
			default:
			}
			// A lookup that is under way at the swap may end in the old tree as that is
			// deleted. Two in a row would mean a moment with no tree.
			if got := m.get("/etc/web/tree/live/a"); len(got) != 2 && len(m.get("/etc/web/tree/live/a")) != 2 {
				<-stop
				done <- got
				return
			}
		}
	}()
	for i := range 20 {
		m.ok("", set(tree(fmt.Sprintf("live/a=%02d", i+1))))
	}
	close(stop)
	if got, bad := <-done; bad {
		t.Fatalf("a reader got %q", got)
	}
}

func TestDryRunGivesAUnifiedDiffAndTouchesNothing(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(conf("web", "a\nb\n"), plain("/etc/gone", "old\n"), plain("/etc/mode", ""), tree("a=1\n")))
	before := m.listing("/", true)
	l := m.open(true)
	changes, err := l.Write("a", set(conf("web", "a\nc\n"), File{Path: "/etc/mode", Mode: 0o600}, plain("/new/blob", "\x00")))
	m.must(errors.Join(err, l.CleanUp()))
	var got strings.Builder
	for _, c := range changes {
		got.WriteString(c.Diff)
	}
	m.same("the diff", strings.ReplaceAll(got.String(), fmt.Sprintf(" owner %d:%d", os.Geteuid(), os.Getegid()), ""), `diff /etc/web/conf
--- /etc/web/conf
+++ /etc/web/conf
@@ -1,2 +1,2 @@
 a
-b
+c
diff /etc/mode
old file mode 0644
new file mode 0600
diff /new/blob
new file mode 0644
Binary files /dev/null and /new/blob differ
diff /etc/gone
deleted file mode 0644
--- /etc/gone
+++ /dev/null
@@ -1,1 +0,0 @@
-old
diff /etc/web/tree/a
deleted file mode 0644
--- /etc/web/tree/a
+++ /dev/null
@@ -1,1 +0,0 @@
-1
`)
	m.same("pending reloads", l.PendingReloads()[0].Name, "web")
	m.same("the machine", m.listing("/", true), before)
}

func TestALostOriginalLeavesTheFileInPlace(t *testing.T) {
	m := newMachine(t)
	m.ok("reload web", set(conf("web", "1")))
	m.must(os.RemoveAll(m.dir + "/state/blobs"))
	m.ok("", set())
	if got := fmt.Sprint(m.get("/etc/web/conf"), m.warnings); !strings.HasPrefix(got, "1[/etc/web/conf stays as it is") {
		t.Errorf("got %s", got)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(snapshot{top: {Mode: folderMode, UID: -1}, "a": {Mode: 0o600, GID: 4, Data: []byte("x\ny")}, "b": {Data: []byte{0}}}.pack())
	f.Add([]byte(`[{"name":"a","size":-1}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		snap, err := unpack(data)
		if err != nil {
			return
		}
		if again, err := unpack(snap.pack()); err != nil || !again.matches(snap) || !snap.matches(again) {
			t.Fatalf("%v came back as %v, %v", snap, again, err)
		}
	})
}

func TestAFileGoesOnlyOnceItsSuccessorIsThere(t *testing.T) {
	m := newMachine(t)
	m.ok("", set(plain("/etc/api/a", "deny")))
	var order []string
	for _, change := range m.ok("", set(plain("/etc/api/b", "deny"))) {
		order = append(order, change.Path)
	}
	m.same("order", strings.Join(order, " "), "/etc/api/b /etc/api/a")
}
