package crashlog

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"qnemesis/internal/fuzz"
)

// examples has a paragraph for each crash: its headline, and then the other ways in which it is logged.
//
//go:embed testdata/crashes.txt
var examples string

func crashes() (all [][]string) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(examples), "\n\n") {
		all = append(all, strings.Split(paragraph, "\n"))
	}
	return all
}

var storedNumber = regexp.MustCompile(`(\+?0x)?[0-9a-fA-F]*[0-9][0-9a-fA-F]*`)

// stored is a summary as the first release wrote it in a signature.
func stored(summary string) string {
	return storedNumber.ReplaceAllStringFunc(summary, func(number string) string {
		if number[0] != '+' {
			number = "N"
		}
		return number
	})
}

func TestEveryAccountOfACrashHasOneHeadline(t *testing.T) {
	seen := map[string]bool{}
	for _, lines := range crashes() {
		want := lines[0]
		for _, line := range lines {
			if got := Headline(line); got != want {
				t.Errorf("%q\ngave %q\nwant %q", line, got, want)
			}
			if got := Headline(stored(line)); got != stored(want) {
				t.Errorf("the stored %q\ngave %q\nwant %q", stored(line), got, stored(want))
			}
		}
		if seen[stored(Headline(want))] {
			t.Errorf("%q shares its signature with another crash", want)
		}
		seen[stored(Headline(want))] = true
	}
}

func TestALongMessageIsCutInOnePlace(t *testing.T) {
	message := strings.Repeat("né ", maxLine)
	if logged, printed := Headline(`{"level":"panic","msg":"`+message+`"}`), Headline("panic: "+message); logged != printed {
		t.Errorf("%q is not %q", logged, printed)
	}
}

func TestFatalLines(t *testing.T) {
	for line, want := range map[string]bool{
		`{"level":"fatal","msg":"discovery failed"}`:                true,
		"2026-12-26T12:26:18.327Z\tFATAL\tdiscovery failed":         true,
		"F20261226 12:32:04.738719 22525 g.cc:2] lost the manifest": true,
		"2026-12-26 12:26:22.223242 C | etcdmain: wal: too long":    true,
		"SIGABRT: abort":                                true,
		`{"level":"warn","msg":"fatal"}`:                false,
		"E20261226 12:32:04.738719 22525 g.cc:2] fatal": false,
		"FATAL:  the database system is starting up":    false,
	} {
		if IsFatal(line) != want {
			t.Errorf("IsFatal(%q) is not %v", line, want)
		}
	}
}

func FuzzHeadline(f *testing.F) {
	fuzz.Seed(f, 2000, slices.Concat(crashes()...)...)
	f.Fuzz(func(t *testing.T, line string) {
		got := Headline(line)
		if again := Headline(got); again != got || len(got) > maxHeadline+len(ellipsis) || !utf8.ValidString(got) {
			t.Fatalf("%q gave %q, and then %q", line, got, again)
		}
	})
}
