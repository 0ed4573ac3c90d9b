package mallory

import (
	"errors"
	"reflect"
	"time"
)

// sameProgram is how close two setups are when one program sent both. A JVM takes longer to start.
const sameProgram = 2 * time.Second

var errAmbiguous = errors.New("several tests with different faults were built at once, and nothing says which is which: run them one by one")

// announcements are the setups whose tests haven't started. The fork sends one
// when a test is built, which test-all does for many before it runs the first.
type announcements struct {
	menu    *menu
	err     error
	waiting int
	last    time.Time
}

func (a *announcements) add(menu *menu, err error, now time.Time) {
	switch {
	case a.waiting == 0 || a.menu == nil || now.Sub(a.last) > sameProgram:
		// An older one is from a test that never started, or could not.
		*a = announcements{menu: menu, err: err}
	case !reflect.DeepEqual(menu, a.menu):
		a.err = errAmbiguous
	}
	a.waiting++
	a.last = now
}

// take returns nil for a test that announced nothing.
func (a *announcements) take() (*menu, error) {
	if a.waiting == 0 {
		return nil, nil
	}
	a.waiting--
	return a.menu, a.err
}
