package config

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
)

// UnfinishedPolls is how many calls of Changed must find a file the same, if that file looks half-written.
const UnfinishedPolls = 6

// A watcher remembers the files of a configuration. It compares their contents, because file notifications miss the
// swaps of a symbolic link by which Kubernetes updates a mounted secret.
type watcher struct {
	// Unfinished, unless it is nil, is told of a file that looks half-written. Changed then waits for the rest.
	Unfinished func(path string)

	// loaded has the files that the last Load read, and polled has them as the last call of Changed found them.
	loaded, polled snapshot
	// quietPolls counts the calls of Changed in a row that found nothing new.
	quietPolls int
	// settled is what Changed has just approved. The next Load takes it as its source.
	settled, source snapshot
	// tokenFile is the generated admin token's. It does not count as changed while it is missing.
	tokenFile string
}

// A snapshot has files by their paths.
type snapshot map[string]fileState

type fileState struct {
	text []byte
	err  error
	// info is nil if there is no such file.
	info fs.FileInfo
}

func readState(path string) (f fileState) {
	f.text, f.err = os.ReadFile(path)
	f.info, _ = os.Stat(path) // The error of reading says the same.
	return f
}

func (f fileState) equal(other fileState) bool {
	return bytes.Equal(f.text, other.text) && (f.err == nil) == (other.err == nil)
}

// looksUnfinished reports whether a file is being written in place: it has shrunk or was empty, and ends within a line.
func (f fileState) looksUnfinished(before fileState) bool {
	inPlace := f.info != nil && before.info != nil && os.SameFile(f.info, before.info)
	shrunk := len(f.text) < len(before.text) || len(before.text) == 0
	return inPlace && shrunk && len(f.text) > 0 && !bytes.HasSuffix(f.text, []byte("\n"))
}

// beginLoad forgets the files of the last Load.
func (w *watcher) beginLoad() {
	w.loaded, w.source, w.settled = snapshot{}, w.settled, nil
	if w.source == nil {
		w.source = snapshot{}
	}
}

// read returns a file's contents, and watches the file. A load reads each file at most once. After Changed it reads
// none of those that Changed has seen, so a write in between cannot give it half a file, or a mix of old and new files.
func (w *watcher) read(path string) ([]byte, error) {
	f, known := w.source[path]
	if !known {
		f = readState(path)
		w.source[path] = f
	}
	// A pipe can be read only once, so only ordinary files are watched.
	if f.info == nil || f.info.Mode().IsRegular() {
		w.loaded[path] = f
	}
	return f.text, f.err
}

// watch is like read, for a file that other code reads.
func (w *watcher) watch(path string) {
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
		_, _ = w.read(path) // That code reports its problems.
	}
}

// WatchToken adds the generated admin token, if there is one, to the files of the last Load. Call it once that file
// has been made.
func (w *watcher) WatchToken(a Admin) {
	w.tokenFile = a.TokenFile
	if a.TokenFile != "" {
		w.watch(a.TokenFile)
	}
}

// Changed reports whether a file that the last Load read has changed, and all have stayed the same since the previous
// call. Without that wait, a half-written file could be loaded as a smaller configuration or a shorter secret.
func (w *watcher) Changed() bool {
	now := snapshot{}
	for path, before := range w.loaded {
		now[path] = readState(path)
		// An editor may be saving the token. A reload would make a new one.
		if path == w.tokenFile && now[path].info == nil {
			now[path] = before
		}
	}
	w.quietPolls++
	if !maps.EqualFunc(now, w.polled, fileState.equal) {
		w.quietPolls = 0
	}
	w.polled, w.settled = now, nil
	if w.quietPolls == 0 || maps.EqualFunc(now, w.loaded, fileState.equal) {
		return false
	}
	for path, f := range now {
		if w.quietPolls < UnfinishedPolls && f.looksUnfinished(w.loaded[path]) {
			if w.quietPolls == 1 && w.Unfinished != nil {
				w.Unfinished(path)
			}
			return false
		}
	}
	w.settled = maps.Clone(now)
	return true
}
