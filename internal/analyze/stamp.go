package analyze

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// stampStyle is a way that logs write the time.
type stampStyle struct {
	pattern *regexp.Regexp
	// template rearranges the pattern's groups to fit layout.
	template, layout string
	yearless         bool
}

const (
	isoDate   = `(\d{4})[-/](\d\d)[-/](\d\d)[T ]`
	timeOfDay = `(\d\d:\d\d:\d\d(?:[.,]\d+)?)`
	month     = `([A-Z][a-z]{2})`
)

var (
	stampStyles = []stampStyle{
		{regexp.MustCompile(isoDate + timeOfDay + `(?: ?([+-]\d\d):?(\d\d)\b)?`), "$1-$2-$3 $4 $5$6", "2006-01-02 15:04:05 -0700", false},
		// Redis, CockroachDB, glog and syslog.
		{regexp.MustCompile(`(\d\d) ` + month + ` (\d{4}) ` + timeOfDay), "$1 $2 $3 $4", "02 Jan 2006 15:04:05", false},
		{regexp.MustCompile(`^[IWEFD](\d{6}) ` + timeOfDay), "$1 $2", "060102 15:04:05", false},
		{regexp.MustCompile(`^[IWEFD](\d{4}) ` + timeOfDay), "$1 $2", "0102 15:04:05", true},
		{regexp.MustCompile(`^` + month + ` +(\d\d?) ` + timeOfDay), "$1 $2 $3", "Jan 2 15:04:05", true},
	}
	unixSeconds = regexp.MustCompile(`"(?:ts|time|timestamp)":\s*(\d{10})(?:\.(\d{1,9})\d*)?\b`)
)

// stampIn finds the time of a log line. One without a zone is read as UTC,
// and one without a year takes the year that puts it closest to near.
func stampIn(line []byte, near time.Time) (time.Time, bool) {
	// Further in, a time is likely part of the message.
	const reach = 80
	if bytes.HasPrefix(line, []byte("{")) {
		if match := unixSeconds.FindSubmatch(line); match != nil {
			seconds, _ := strconv.ParseInt(string(match[1]), 10, 64)
			nanoseconds, _ := strconv.ParseInt(fmt.Sprintf("%.9s", string(match[2])+"000000000"), 10, 64)
			return time.Unix(seconds, nanoseconds).UTC(), true
		}
	} else {
		line = line[:min(len(line), reach)]
	}
	for _, style := range stampStyles {
		if match := style.pattern.FindSubmatchIndex(line); match != nil {
			return style.parse(style.pattern.Expand(nil, []byte(style.template), line, match), near)
		}
	}
	return time.Time{}, false
}

func (s stampStyle) parse(text []byte, near time.Time) (time.Time, bool) {
	if bytes.HasSuffix(text, []byte(" ")) {
		text = append(text, "+0000"...)
	}
	stamp, err := time.Parse(s.layout, string(text))
	if err != nil {
		return time.Time{}, false
	}
	if s.yearless {
		const halfYear = 183 * 24 * time.Hour
		earliest := near.Add(-halfYear)
		if stamp = stamp.AddDate(earliest.Year(), 0, 0); stamp.Before(earliest) {
			stamp = stamp.AddDate(1, 0, 0)
		}
	}
	return stamp.UTC(), true
}
