package agent

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"qnemesis/internal/must"
)

func TestConfigIsEDNOrJSON(t *testing.T) {
	want := Config{Node: "n1", Run: "kept", Logs: []string{"/a"}, Packets: true, CrashPatterns: map[string]string{"bad": `\d`}}
	for _, text := range []string{
		`{:node "n1", :logs ["/a"] :packets true :socket nil :crash-patterns {:bad "\\d"}}`,
		`{"node": "n1", "logs": ["/a"], "packets": true, "crash-patterns": {"bad": "\\d"}}`,
	} {
		got := Config{Run: "kept"}
		if err := got.Read([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", text, got, err)
		}
	}
}

func TestFunctionsAreChosenUnlessSomethingElseIsSaid(t *testing.T) {
	for text, want := range map[string]bool{
		`{}`: true, `{:functions ["auto" "f"]}`: true, `{:functions []}`: false, `{:functions ["none"]}`: false,
		`{:functions ["f"]}`: false, `{:annotations true}`: false,
	} {
		var config, handedOver Config
		must.Do(config.Read([]byte(text)))
		must.Do(handedOver.Read(must.Get(json.Marshal(config))))
		if query := must.Get(handedOver.Query()); query.Auto != want || len(query.Patterns) != strings.Count(text, `"f"`) {
			t.Errorf("%s gave %+v", text, query)
		}
	}
}

func TestBadConfigsAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		`{:lgos ["/a"]}`:                       `unknown field "lgos"`,
		`{}`:                                   "nothing to observe",
		`{:run "" :logs ["/a"]}`:               "needs a server, a run and a node",
		`{:logs ["/a["]}`:                      "syntax error",
		`{:functions ["f"]}`:                   "need a binary",
		`{:binaries ["b"] :functions ["/(/"]}`: "missing closing )",
		`{:packets true}`:                      "list of nodes",
		`{:packets true :nodes ["n2=x"]}`:      "not an IP address",
		`{:socket "0.0.0.0:1"}`:                "loopback",
		`{:process "bin/db"}`:                  "absolute path",
		`{:process "db" :silence ["["]}`:       "silence",
	} {
		config := Config{Server: "s", Run: "r", Node: "n1"}
		err := config.Read([]byte(text))
		if err == nil {
			err = config.Check()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
