package main

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"qnemesis/internal/api"
	"qnemesis/internal/must"
)

func TestManifestsKeepTheirTokenUnlessGivenOne(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv(api.TokenVariable, "")
	printed := func() string {
		return must.Get(executeRoot(t, strings.Fields("manifests --image i --vary w=a,b -- run {w} --workers 9")...))
	}
	first := printed()
	if printed() != first {
		t.Error("the same command printed other objects")
	}
	if want := `"--vary=w=a,b" - "--" - "run" - "{w}" - "--workers" - "9"`; !strings.Contains(strings.Join(strings.Fields(first), " "), want) {
		t.Errorf("want %s in:\n%s", want, first)
	}
	t.Setenv(api.TokenVariable, "open-sesame")
	if !strings.Contains(printed(), base64.StdEncoding.EncodeToString([]byte("open-sesame"))) {
		t.Errorf("%s was ignored", api.TokenVariable)
	}
}

func TestManifestsRefuseMisuse(t *testing.T) {
	for args, want := range map[string]string{
		"--image i":                            "give a command",
		"--image i --bug b -- run":             "--bug",
		"--image i --target smi":               "choose from [sim etcd]",
		"--image i --strategy best -- run":     "choose from",
		"--image i --fault-rate -1 -- run":     "can't be negative",
		"--image i --command-timeout 5 -- run": "missing unit",
		"--image i run":                        "put the command after --",
		"-- run":                               "--image must name an image",
	} {
		if out, err := executeRoot(t, strings.Fields("manifests "+args)...); out != "" || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: printed %q with the error %v, want %q", args, out, err, want)
		}
	}
}
