package review_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/review"
)

func TestMatrix(t *testing.T) {
	const override = "admin_api: is_admin:True or role:ops\n"
	for _, tc := range []struct {
		opts review.MatrixOptions
		want []string
	}{
		{review.MatrixOptions{}, []string{"[admin member reader ops *]",
			"admin_api true [all none none all none]", "hosts:list false [all none none none none]", "owner true [all own own all own]",
			"show false [none none all none none]", "stop true [all own own all own]"}},
		{review.MatrixOptions{OnlyChanged: true, Patterns: []string{"s*", "sto?"}, Roles: [][]string{{"ops", "x"}, {"x"}}}, []string{"[ops+x x]", "stop true [all own]"}},
		{review.MatrixOptions{Patterns: []string{"show"}, User: enforcer.User{Implied: true}}, []string{"[admin member reader *]", "show false [all all all none]"}},
	} {
		m, err := review.NewMatrix(with(""), with(override), tc.opts)
		got := []string{fmt.Sprint(m.Roles)}
		for _, row := range m.Rules {
			got = append(got, fmt.Sprint(row.Rule, " ", row.Changed, row.Access))
		}
		if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
			t.Errorf("%+v: %v\n%s", tc.opts, err, diff)
		}
	}
	if _, err := review.NewMatrix(with(""), with(""), review.MatrixOptions{Patterns: []string{"show", "x*"}}); err == nil {
		t.Error("a pattern that matches nothing was taken")
	}
}

func TestUsersTextStaysTextInEveryExport(t *testing.T) {
	m := review.Matrix{Domain: "<i>", Roles: []string{"=1+1", "+1", "-1", "@", " =1", "\t=1", "a;=1", `"=1`, "＝1", "<script>{{about}}</script>"}}
	for _, text := range m.Roles {
		m.Rules = append(m.Rules, review.Row{Service: text, Rule: text, Text: text, Access: strings.Fields(strings.Repeat("none ", len(m.Roles)))})
	}
	records, err := csv.NewReader(bytes.NewReader(m.CSV())).ReadAll()
	if err != nil || len(records) != len(m.Rules)+1 {
		t.Fatalf("got %q, %v", records, err)
	}
	for _, cell := range slices.Concat(records...) {
		for part := range strings.SplitSeq(cell, ";") {
			if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(part, " \"")); strings.ContainsRune("=+-@\t\r＝", first) {
				t.Errorf("%q can be a formula", cell)
			}
		}
	}
	page := string(m.HTML())
	if strings.Count(page, "<script>") != 1 || strings.Contains(page, "<i>") || strings.Count(page, "{{about}}") != 4 || strings.Contains(page, "//") {
		t.Errorf("the page is not self-contained, or text became markup:\n%s", page)
	}
}
