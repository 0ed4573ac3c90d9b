package manifests

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// NewToken returns a random token.
func NewToken() string { return rand.Text() }

// TokenFile returns the file that holds this user's token for the hunt called name, and makes it on first use.
// A fresh token at each printing would lock new pods out of a server that still has the old one.
func TokenFile(name string) (string, error) {
	if err := checkName("name", name, maxName); err != nil {
		return "", err
	}
	settings, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	file := filepath.Join(settings, "qnemesis", name+".token")
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	return file, createOnce(file, NewToken()+"\n")
}

// createOnce makes a private file whole or not at all. Of several that try at once, the first wins.
func createOnce(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(file), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), file); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
