package signal

import (
	"slices"

	"qnemesis/internal/protocol"
)

// maxFoldBytes is several times what a program's functions need. Past it, each run's agents decide for themselves.
const maxFoldBytes = 2 << 20

// Folds is what a campaign's agents have decided about their functions, in order.
type Folds struct {
	Log []protocol.Fold `cbor:"log"`
	// latest and bytes follow from Log, and are worked out when first needed.
	latest map[string]protocol.Fold
	bytes  int
}

// Add keeps those that change anything.
func (f *Folds) Add(folds []protocol.Fold) {
	if len(folds) == 0 {
		return
	}
	if f.latest == nil {
		f.latest = map[string]protocol.Fold{}
		for _, fold := range f.Log {
			f.note(fold)
		}
	}
	for _, fold := range folds {
		if earlier, known := f.latest[fold.Kind]; f.bytes < maxFoldBytes && (!known || fold.Overrules(earlier)) {
			f.Log = append(f.Log, fold)
			f.note(fold)
		}
	}
}

func (f *Folds) note(fold protocol.Fold) {
	f.latest[fold.Kind] = fold
	f.bytes += len(fold.Kind) + len(fold.Into)
}

// After returns all but the first few. They never change, so the caller may keep them.
func (f *Folds) After(count int64) []protocol.Fold {
	return slices.Clip(f.Log[min(count, int64(len(f.Log))):])
}
