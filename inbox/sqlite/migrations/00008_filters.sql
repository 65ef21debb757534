-- +goose Up

-- The destination's where, as the JSON of scheme.FilterSpec, or '' for none.
ALTER TABLE postern_destinations ADD COLUMN conditions TEXT NOT NULL DEFAULT '';

-- Why an outcome has the state 'filtered'. found may quote the payload, so it
-- is erased with the payload. payment is 0 unless the event is a payment message.
CREATE TABLE postern_filtered (
    event       INTEGER NOT NULL,
    destination INTEGER NOT NULL,
    payment     INTEGER NOT NULL,
    wanted      TEXT NOT NULL,
    found       TEXT NOT NULL,
    PRIMARY KEY (event, destination)
) STRICT, WITHOUT ROWID;
CREATE INDEX postern_filtered_payment ON postern_filtered (payment) WHERE payment <> 0;
