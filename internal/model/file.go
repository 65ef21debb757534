package model

// A FileItem is what the store remembers of a key or a token in a configuration file. The zero FileItem stands for one
// that the file lacks. The JSON form is part of the stored format.
type FileItem struct {
	// Name is for people to read, such as "key v1". Subject and Source are those of its audit records.
	Name    string `json:"name,omitempty"`
	Subject string `json:"subject,omitempty"`
	Source  string `json:"source,omitempty"`
	// About holds the settings that the audit log may show. Tag stands for a token's secret, and is never shown.
	About string `json:"about,omitempty"`
	Tag   string `json:"tag,omitempty"`
	// StillHeld marks an item that a new node lacked while a running node had it.
	StillHeld bool `json:"still_held,omitempty"`
}

// A FileState has a file's items of one kind. Its keys stay the same when a source is renamed.
type FileState map[string]FileItem

// A FileChange is written in one commit.
type FileChange struct {
	// States replaces the states of these nodes.
	States map[string]FileState
	// Records needs only each record's Action, Subject, Detail and Source.
	Records []AuditRecord
}
