package signal

import (
	"slices"
	"strings"
	"testing"

	"qnemesis/internal/protocol"
)

func TestFoldsOnlyMoveOn(t *testing.T) {
	folded, moved := protocol.Fold{Kind: "a", Into: "b"}, protocol.Fold{Kind: "a", Into: "c"}
	event, dropped := protocol.Fold{Kind: "a", Into: "a"}, protocol.Fold{Kind: "a"}
	var folds Folds
	folds.Add([]protocol.Fold{folded, folded, moved, event})
	loaded := Folds{Log: folds.Log}
	loaded.Add([]protocol.Fold{folded, dropped, event, moved})
	if want := []protocol.Fold{moved, event, dropped}; !slices.Equal(loaded.After(1), want) || len(loaded.After(99)) > 0 {
		t.Errorf("got %v, want %v", loaded.After(1), want)
	}
}

func TestFoldsAreBounded(t *testing.T) {
	var folds Folds
	for i := range 5000 {
		folds.Add([]protocol.Fold{{Kind: strings.Repeat("x", 1000) + string(rune('a'+i))}})
	}
	if kept := len(folds.Log); kept < 2000 || kept > 2100 {
		t.Errorf("%d are kept", kept)
	}
}
