package expect

import (
	"encoding/xml"
	"fmt"
	"strings"
)

type junitReport struct {
	XMLName  xml.Name   `xml:"testsuites"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Suite    junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Failure *junitOutcome `xml:"failure"`
	Skipped *junitOutcome `xml:"skipped"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the cases as one suite of JUnit XML.
func JUnit(name string, cases []Case) ([]byte, error) {
	suite := junitSuite{Name: name, Tests: len(cases), Failures: Count(cases, Failed), Skipped: Count(cases, Skipped)}
	seen := map[string]bool{}
	for _, c := range cases {
		test := junitCase{Class: c.Service, Name: c.Rule, File: c.File, Line: c.Line}
		if c.Want != "" {
			test.Name += fmt.Sprintf(": %s %s", c.Want, strings.Join(c.Roles, "+"))
		}
		if c.Name != "" {
			test.Name = c.Name + ": " + test.Name
		}
		// CI systems show only one of the cases that share a name.
		if seen[test.Class+" "+test.Name] {
			test.Name += fmt.Sprintf(" (line %d)", c.Line)
		}
		seen[test.Class+" "+test.Name] = true
		outcome := &junitOutcome{Message: c.Reason}
		if c.Why != nil {
			for depth, step := range c.Why.All() {
				outcome.Text += fmt.Sprintf("%s %s%s\n", step.Truth(), strings.Repeat("  ", depth), step.Summary())
			}
		}
		switch c.Status {
		case Failed:
			test.Failure = outcome
		case Skipped:
			test.Skipped = outcome
		case Passed:
		}
		suite.Cases = append(suite.Cases, test)
	}
	text, err := xml.MarshalIndent(junitReport{Tests: suite.Tests, Failures: suite.Failures, Suite: suite}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text), err
}
