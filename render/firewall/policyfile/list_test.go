package policyfile_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
)

func readList(t *testing.T, text string) loaded {
	t.Helper()
	return read(t, "", files{"p.yaml": "rules: [{action: deny, source-file: l}]", "l": text})
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // a buffer takes it all
	_ = w.Close()
	return packed.String()
}

const (
	spamhausRecords = `{"cidr":"192.0.2.0/24","sblid":"SBL1","rir":"arin"}` + "\n" + `{"cidr":"2001:db8::/32","sblid":"SBL#2;"}` + "\n"
	spamhausEnd     = `{"type":"metadata","timestamp":1700000000,"size":9,"records":2,"terms":"https://example.test/"}` + "\n"
	last6           = "2001:db8:ffff:ffff:ffff:ffff:ffff:ffff"
)

func TestListsAreReadAsPublishersServeThem(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"json lines":       spamhausRecords + spamhausEnd,
		"comments":         "; Last-Modified: Mon, 1 Jan\n192.0.2.0/24 ; SBL1, x\n2001:db8::/32;SBL2\t# x",
		"ranges":           "192.0.2.0 - 192.0.2.255\n2001:db8::-" + last6,
		"two columns":      "# Start\tEnd\n192.0.2.0\t192.0.2.255\t24\t310\tA, B; C\n2001:db8::\t" + last6 + "\t32\t1\t\n",
		"padded":           "Start\tEnd\tNetmask\n192.000.002.000\t192.000.002.255\t24\n2001:db8::/32\n",
		"semicolons":       "first_ip;last_ip;note\n192.0.2.0;192.0.2.255;a, b\n;;\n2001:db8::;" + last6 + ";c\n",
		"joined titles":    "FirstIP,LastAddress\n192.0.2.0,192.0.2.255\n2001:db8::," + last6 + "\n",
		"latin-1":          "# \xa9 2024\n192.0.2.0/24\tTelef\xf3nica\n2001:db8::/32\tCaf\xe9",
		"latin-1 in gzip":  gzipped("192.0.2.0/24 ; Telef\xf3nica\n2001:db8::/32\n"),
		"scores":           "192.0.2.0/24\t7\n2001:db8::/32\t1",
		"csv":              "network,first_seen\r\n\"192.0.2.0/24\",\"May 1, 2024\"\r\n,\r\n\" 2001:db8::/32 \",x\r\n",
		"another address":  "cidr,reported by\n192.0.2.0/24,198.51.100.1\n2001:db8::/32,198.51.100.1\n",
		"one named column": "\ufeffIP Address\n192.0.2.0/24\n2001:db8::/32\n",
		"gzip":             gzipped(spamhausRecords + spamhausEnd),
		"joined gzips":     gzipped("192.0.2.0/24\r\n") + gzipped("2001:db8::/32"),
	} {
		t.Run(name, func(t *testing.T) {
			got := readList(t, text)
			got.want(t, "rule: deny in from file l", "file l: 192.0.2.0/24,2001:db8::/32")
			if got.warnings != "" {
				t.Error(got.warnings)
			}
		})
	}
	readList(t, "192.0.2.1,192.0.2.4\n").want(t, "rule: deny in from file l", "file l: 192.0.2.1,192.0.2.2/31,192.0.2.4")
}

func TestAnErrorPageOrACutOffListIsRefusedWhole(t *testing.T) {
	t.Parallel()
	packed := gzipped(addresses(1000))
	for text, want := range map[string]string{
		"<html>\n<body>\n192.0.2.1\n":                            `l:1: "<html>" is not an address or a CIDR`,
		"Your IP is blocked\nTry later\n":                        `l:1: "Your IP is blocked" is not an address or a CIDR`,
		"Too many requests\n192.0.2.1\n":                         `l:1: "Too many requests" is not an address or a CIDR`,
		"network,first_seen\n":                                   `l:1: "network" is not an address or a CIDR`,
		"n,ip\n1,192.0.2.1\n":                                    `l:2: "1" is not an address or a CIDR; put one in the first column of each row`,
		"ip,n\n192.0.2.256,1\n":                                  `l:2: "192.0.2.256" is not an address or a CIDR`,
		"192.0.2.256,1\n192.0.2.1,1\n":                           `l:1: "192.0.2.256" is not an address or a CIDR`,
		"fe80::g,1\n192.0.2.1,1\n":                               `l:1: "fe80::g" is not an address or a CIDR`,
		"192.0.2.1\nip\n":                                        `l:2: "ip" is not an address or a CIDR`,
		"192.0.2.1\xe90\n":                                       "l:1: \"192.0.2.1\ufffd0\" is not an address or a CIDR",
		"192.0.2.01\n":                                           `l:1: "192.0.2.01" is not an address or a CIDR`,
		"192.0.2.9-192.0.2.1\n":                                  `l:1: "192.0.2.9-192.0.2.1" is not an address or a CIDR`,
		`{"error":"rate limit"}`:                                 `l:1: the JSON object has no "cidr"`,
		spamhausRecords[:70]:                                     `l:2: the line is not one whole JSON object`,
		`{"cidr":"::1"}` + "\n" + spamhausEnd:                    `l: the list says that it has 2 records, and it has 1`,
		"1.0.0.0\t1.0.0.255\t9\n2.0.0.0\t2.0.0.2":                `l:2: the file is cut off inside its last row`,
		"1.0.0.0\t1.0.0.255\n2.0.0.0\t2.0.":                      `l:2: the file is cut off inside its last row`,
		"192.0.2.1,9\n192.0.2.2":                                 `l:2: the file is cut off inside its last row`,
		"10.0.0.1,192.168.0.1\n":                                 `l:1: "10.0.0.1" and "192.168.0.1" do not look like the first and last address of a range`,
		"10.0.0.0\t255.255.255.255\n":                            `l:1: "10.0.0.0" and "255.255.255.255" do not look like`,
		"10.0.0.1, 10.0.0.5, 10.0.0.9\n":                         `l:1: "10.0.0.1" and "10.0.0.5" do not look like`,
		"10.0.0.0/24,10.0.1.0/24\n":                              `l:1: "10.0.0.0/24" and "10.0.1.0/24" do not look like`,
		packed[:5]:                                               `l: the gzip file is cut off or damaged`,
		packed[:len(packed)-1]:                                   `l: the gzip file is cut off or damaged`,
		strings.Repeat(gzipped(strings.Repeat("#", 1<<20)), 129): `l: the file is over the limit of 128 MiB`,
	} {
		if got := readList(t, text); !strings.HasPrefix(got.err, want) {
			t.Errorf("%.60q\n got: %s\nwant: %s", text, got.err, want)
		}
	}
}

func TestOnlyAMissingRelativeListIsBlamedOnItsFolder(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"gone":         "; check the path, which starts from this file's folder",
		"/no/such/one": "; check the path",
		".":            "; give a file",
	} {
		if got := read(t, "", files{"p.yaml": "rules: [{action: deny, source-file: " + name + "}]"}); !strings.HasSuffix(got.err, want) {
			t.Errorf("%s: got %q, want it to end in %q", name, got.err, want)
		}
	}
}

func TestSoundGzipWithNoRoomIsNotCalledDamaged(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/absent") // later calls of TempDir stay beside the first
	if got := readList(t, strings.Repeat(gzipped(strings.Repeat("#", 1<<20)), 17)); !strings.Contains(got.err, "cannot be kept in $TMPDIR") {
		t.Errorf("got %q", got.err)
	}
}

func TestListWarnings(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		spamhausRecords:                    `l: the list lacks the "metadata" line that Spamhaus ends with`,
		"192.0.2.1\n192.0.2.0/2":           "l:2: 192.0.2.0/2 means all of 192.0.0.0/2",
		"192.0.2.1;192.0.2.9\n":            `l:1: "192.0.2.9" is taken for a comment`,
		"192.0.2.0;192.0.2.255\n":          `l:1: "192.0.2.255" is taken for a comment`,
		"von,bis\n192.0.2.0,192.0.2.255\n": `l:2: only "192.0.2.0" is read, since the header does not call "192.0.2.255" a last address`,
	} {
		if got := readList(t, text); !strings.HasPrefix(got.warnings, want) {
			t.Errorf("%q: got %s%s, want %s", text, got.warnings, got.err, want)
		}
	}
}
