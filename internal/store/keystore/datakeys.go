package keystore

import (
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// DataKeys returns the keys under which payloads are encrypted, oldest first.
func DataKeys(q *db.Conn) []model.DataKey {
	var k model.DataKey
	return db.All(q.Query(`SELECT id, number, sealed, master FROM {data_keys} ORDER BY number, id`),
		&k, &k.ID, &k.Number, &k.Encrypted, &k.Master)
}

// SaveDataKey adds a data key, or replaces its encrypted form.
func SaveDataKey(t *db.Tx, k model.DataKey) {
	t.Overwrite(`
		INSERT INTO {data_keys} (id, number, sealed, master) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET sealed = $3, master = $4`, k.ID, k.Number, k.Encrypted, k.Master)
}
