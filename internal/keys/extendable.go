package keys

import "time"

// canExtend reports whether [Ring.Extend] would give a key more time.
func (v *view) canExtend(e *entry, now time.Time) bool {
	if e.retired() || e.NotAfter.IsZero() {
		return false
	}
	_, err := v.extendedEnd(e, Extension{}, now)
	return err == nil
}
