package edn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"qnemesis/internal/testneed"
)

func readFile(t testing.TB, elements ...string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(elements...))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func expectations(t testing.TB, folder string) (rows [][]string) {
	lines := strings.Split(strings.TrimSpace(string(readFile(t, folder, "EXPECTED.tsv"))), "\n")
	for _, line := range lines[1:] {
		rows = append(rows, strings.Split(line, "\t"))
	}
	return rows
}

func counts(ops []Op) []string {
	var byType [4]int
	nemesisOps := 0
	for _, op := range ops {
		byType[op.Type]++
		if op.Process == Nemesis {
			nemesisOps++
		}
	}
	types := fmt.Sprintf("invoke=%d ok=%d fail=%d info=%d", byType[Invoke], byType[OK], byType[Fail], byType[Info])
	return []string{fmt.Sprint(len(ops)), types, fmt.Sprint(nemesisOps)}
}

func readAll(source io.Reader, format Format) ([]Op, error) {
	ops := []Op{}
	for r := NewReader(source, format); ; {
		op, err := r.Read()
		if errors.Is(err, io.EOF) {
			return ops, nil
		} else if err != nil {
			return ops, err
		}
		ops = append(ops, op)
	}
}

func TestForms(t *testing.T) {
	for _, row := range expectations(t, "testdata/forms") {
		ops, err := ParseOps(readFile(t, "testdata/forms", row[0]), EDN)
		message := "-"
		if err != nil {
			message = err.Error()
		}
		if got := append(counts(ops), message); !reflect.DeepEqual(got, row[1:]) {
			t.Errorf("%s: got %q, want %q", row[0], got, row[1:])
		}
	}
}

func TestRealHistories(t *testing.T) {
	folder := testneed.SharedData(t, "histories")
	for _, row := range expectations(t, folder) {
		format, isOps := map[string]Format{".edn": EDN, ".json": JSON}[filepath.Ext(row[0])]
		if !isOps || row[1] == "-" {
			continue
		}
		ops, err := readAll(bytes.NewReader(readFile(t, folder, row[0])), format)
		if got := counts(ops); err != nil || !reflect.DeepEqual(got, row[1:4]) {
			t.Errorf("%s: got %q, %v, want %q", row[0], got, err, row[1:4])
		}
	}
}

func TestOpFields(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{EDN, `{:value ["n1"] :decision 3 :f :kill :process :nemesis :type :info :time 5 :index 2}`, `{:index 2, :time 5, :type :info, :process :nemesis, :f :kill, :value ["n1"], :decision 3}`},
		{JSON, `{"value":{"n1":null},"decision":3,"f":"kill","process":"nemesis","type":"info","error":"x"}`, `{:type :info, :process :nemesis, :f :kill, :value {"n1" nil}, :decision 3, :error true}`},
		{EDN, `{:type :ok :process 4 :f :read :value [1] :decision 9 :error nil :time nil :index 7N}`, `{:index 7, :type :ok, :process 4, :f :read}`},
		{EDN, `{:type :info :process :nemesis :f [:db :kill] :exception {}}`, `{:type :info, :process :nemesis, :f "[:db :kill]", :error true}`},
		{EDN, `{:type :fail, :error :no such key 7, :process 1, :f :read}`, `{:type :fail, :process 1, :f :read, :error true}`},
		{EDN, `{:type :ok, :f :r, :value [{:a 1, ...} # \] \" #"\"]" #'a/b #<Foo <x>]> ^:m x a$$Lambda$1/0x08]}`, `{:type :ok, :f :r}`},
		{EDN, `{:type :info, :process :nemesis, :f :x, :value [{:a 1, ...} {:a :b c}]}`, `{:type :info, :process :nemesis, :f :x, :value [{:a 1, ...} {:a #qnemesis/keyword "b c"}]}`},
		{EDN, `{:type :okay}`, `:type :okay is not invoke, ok, fail or info on line 1`},
		{EDN, "\n{:f :read}", `op without a :type on line 2`},
		{EDN, `{:type :ok :time 1.5}`, `:time 1.5 is not a natural number on line 1`},
		{EDN, `{:type :ok :time 99999999999999999999}`, `:time 99999999999999999999 is not a natural number on line 1`},
		{EDN, `{:type :ok :value [1)}`, `unexpected ) on line 1`},
		{EDN, `{:type :inv`, `unexpected end of input on line 1`},
		{EDN, `[{:type :ok}`, `unexpected end of input on line 1, after 1 whole op`},
		{EDN, "{:type :ok}\n{:type :ok :value [1\n{:type :ok}\n{:type :ok}\n", `op that is never closed on line 2, after 1 whole op`},
		{EDN, "[#a.Op{:type :ok :value \"x}\n #a.Op{:type :ok}]", `op that is never closed on line 1`},
		{JSON, "[\n  {\"type\":\"ok\",\"value\":[\n  {\"type\":\"ok\"}", `op that is never closed on line 2`},
		{EDN, "{:type :ok\n :value\n  [{:type :ok}\n   {:type :ok}", `unexpected end of input on line 4`},
		{EDN, `hello`, `expected an op, found "hello" on line 1`},
		{JSON, `{"type" "ok"}`, `op that is not valid JSON on line 1`},
	} {
		ops, err := ParseOps([]byte(c.text), c.format)
		got := fmt.Sprint(err)
		if err == nil {
			got = ops[0].String()
		}
		if got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestCut(t *testing.T) {
	for text, want := range map[string]string{
		` ; a note` + "\n" + `#a.B{:c "}"} :d`: `#a.B{:c "}"}| :d|<nil>`,
		`nil`:                                  `nil||<nil>`,
		`[1 2`:                                 `|[1 2|unexpected end of input on line 1`,
		`}`:                                    `|}|unexpected } on line 1`,
	} {
		form, rest, err := Cut([]byte(text))
		if got := fmt.Sprintf("%s|%s|%v", form, rest, err); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestDeepInputIsRefused(t *testing.T) {
	for _, unit := range []string{"[", "{", "#{", "#_", "#a ", "^"} {
		deep := strings.Repeat(unit, 1<<20)
		if _, err := ParseOps([]byte("{:value "+deep+" 1"), EDN); !errors.Is(err, errTooDeep) {
			t.Errorf("ParseOps of many %s: %v", unit, err)
		}
		if _, err := Parse([]byte(deep)); !errors.Is(err, errTooDeep) {
			t.Errorf("Parse of many %s: %v", unit, err)
		}
	}
}

// The padding puts the end of the Reader's first buffer at each byte in turn.
func TestReaderAgreesWhereverItsBufferEnds(t *testing.T) {
	for _, name := range []string{"02-vector", "05-records", "06-comments", "11-truncated", "14-error-tag", "29-bad-middle-line"} {
		text := readFile(t, "testdata/forms", name+".edn")
		for cut := range len(text) {
			padded := append([]byte(";"+strings.Repeat("x", 64<<10-cut-2)+"\n"), text...)
			checkReaderAgrees(t, padded, EDN)
		}
	}
}

func checkReaderAgrees(t *testing.T, text []byte, format Format) {
	t.Helper()
	want, wantErr := ParseOps(text, format)
	got, err := readAll(iotest.HalfReader(bytes.NewReader(text)), format)
	if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("Reader gives %v, %v; ParseOps gives %v, %v", got, err, want, wantErr)
	}
}

func TestReaderGivesOpsBeforeItsSourceFails(t *testing.T) {
	source := io.MultiReader(strings.NewReader("{:type :ok} {:ty"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if ops, err := readAll(source, EDN); len(ops) != 1 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, %v", ops, err)
	}
}

func TestClientValuesAreNotBuilt(t *testing.T) {
	allocations := func(ops int) float64 {
		text := bytes.Repeat([]byte(`{:index 1, :time 200, :type :ok, :process 1, :f :txn, :value [[:r "k" #{1/2}]]}`), ops)
		return testing.AllocsPerRun(10, func() { _, _ = ParseOps(text, EDN) })
	}
	if few, many := allocations(1), allocations(500); many > few {
		t.Errorf("%v allocations for 1 op, %v for 500", few, many)
	}
}
