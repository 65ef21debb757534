package testenv

import (
	"encoding/json"
	"strings"
	"sync"
)

// A Log collects JSON log lines.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Lines returns the lines with that message, each value as text.
func (l *Log) Lines(message string) []map[string]string {
	var lines []map[string]string
	for line := range strings.Lines(l.String()) {
		var raw map[string]json.RawMessage
		if !strings.Contains(line, message) || json.Unmarshal([]byte(line), &raw) != nil {
			continue
		}
		fields := map[string]string{}
		for name, value := range raw {
			text := string(value)
			_ = json.Unmarshal(value, &text) // A value that is not a string stays as written.
			fields[name] = text
		}
		if fields["msg"] == message {
			lines = append(lines, fields)
		}
	}
	return lines
}
