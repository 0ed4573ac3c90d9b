package naming

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/must"
)

func form(text string) edn.Value { return must.Get(edn.Parse([]byte(text))) }

func under(v edn.Value, key string) edn.Value {
	found, _ := v.Get(key)
	return found
}

func namesIn(items []edn.Value) (names []string) {
	for _, item := range items {
		names = append(names, item.Name())
	}
	return names
}

func declaredIn(v edn.Value) Declared {
	declared := Declared{
		Healing: namesIn(under(v, "healing").Items), Idle: namesIn(under(v, "idle").Items), OneShot: namesIn(under(v, "one-shot").Items),
	}
	for _, pair := range under(v, "pairs").Items {
		declared.Pairs = append(declared.Pairs, Pair{under(pair, "fault").Name(), under(pair, "healing").Name()})
	}
	return declared
}

func TestClassify(t *testing.T) {
	for _, c := range form(string(must.Get(os.ReadFile("testdata/cases.edn")))).Items {
		got, want := map[string]string{}, map[string]string{}
		for f, meaning := range Classify(namesIn(under(c, "fs").Items), declaredIn(under(c, "declared"))) {
			got[f] = fmt.Sprint(meaning.Role, " ", meaning.Effect, " ", meaning.HealedBy)
		}
		for entry := range slices.Chunk(under(c, "want").Items, 2) {
			parts := entry[1].Items
			if len(parts) == 1 {
				parts = append(parts, edn.Value{})
			}
			want[entry[0].Name()] = fmt.Sprint(parts[0].Text, " ", parts[1].Text, " ", namesIn(parts[2:]))
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%v:\n got %q\nwant %q", under(c, "fs"), got, want)
		}
	}
}

func BenchmarkClassify256Names(b *testing.B) {
	var fs []string
	for i := range 64 {
		fs = append(fs, fmt.Sprint("kill-s", i), fmt.Sprint("start-s", i), fmt.Sprint("odd", i), fmt.Sprint("heal-t", i))
	}
	for b.Loop() {
		Classify(fs, Declared{})
	}
}

func TestCompletion(t *testing.T) {
	own := form(`[:dud "Wet Powder" [:mine 1]]`).Items
	for want, results := range map[Outcome]string{
		Ineffective: `[:no-target :no-targets :skipped "no leader" "No leader found" :NO_TARGET :noop :no-op :none "nothing to kill" :already-dead
			:not-enough-nodes :too-few-nodes :kill-skipped false {} [] #{} [:isolated {}] [:isolated {"n1" #{}}] [:isolated nil] [:killed []]
			{"n1" :not-running, "n2" :no-such-process} {"n1" "etcd: no process found"} {:n1 :skipped} [:skipped "why"] ["skipped" "why"]
			{:error "refused"} {:skipped true, :node "n1"} {:skipped "why"} {:node "n1", :status :skipped} {"status" "skipped"} {:killed []}
			{:victim "n1", :result {:success? false}} [["n1" :skipped] ["n2" :skipped]]
			:dud "dud" :wet-powder {"n1" :dud} [:dud "why"] [:mine 1]]`,
		Threw: `["crashed: java.lang.AssertionError" {"n1" "crashed: x"} :timeout {:exception "x"} #error {:cause "x"}]`,
		Landed: `[nil "" :done :crashed "crashed" 0 true "n1" "node1" "north" :notified :no-errors ["none"] ["none" "n2"] ["n1" "none"] {"none" ""} {"n1" ""} {"n1" nil}
			{"n1" :killed, "n2" :not-running} {"n1" :crashed} [:isolated {"n1" #{"none"}}] [:isolated {"n1" #{"n2"}, "n3" #{}}] [:killed "n1"] :network-healed
			{:killed ["n1"], :skipped ["n2"]} {:error nil, :node "n1"} {:skipped false, :node "n1"} {:victim "n1", :result {:success? true}} [:mine 2]]`,
	} {
		for _, result := range form(results).Items {
			if got := Completion(result, own); got != want {
				t.Errorf("%v is %v, want %v", result, got, want)
			}
		}
	}
}

func TestAlreadyWell(t *testing.T) {
	for result, want := range map[string]string{
		`:already-running`: "[] true", `"Already running"`: "[] true", `:not-paused`: "[] true",
		`{"n1" :already-running, "n2" :started, :n3 "etcd is already running"}`: "[n1 n3] false",
		`nil`: "[] false", `:started`: "[] false", `{"n1" ""}`: "[] false", `{"n1" :not-running}`: "[] false", `{}`: "[] false",
	} {
		if got := fmt.Sprint(AlreadyWell(form(result))); got != want {
			t.Errorf("%s: got %s, want %s", result, got, want)
		}
	}
}
