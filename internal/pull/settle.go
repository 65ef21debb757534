package pull

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/delivery"
)

// maxVerdict has room for the most receipts, and for an error that is a whole stack trace.
const maxVerdict = 256 << 10

func (c caller) settle(w http.ResponseWriter, r *http.Request, isAck bool) error {
	if r.URL.RawQuery != "" {
		return problemf(http.StatusBadRequest, `this takes no query string; send {"receipts": ["…"]} as the body`)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxVerdict))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problemf(http.StatusRequestEntityTooLarge, "the body is over 256 KiB; send fewer receipts, or a shorter error")
	} else if err != nil {
		return err
	}
	verdict, err := readVerdict(body, isAck)
	if err != nil {
		return err
	}
	expired, err := c.puller.Settle(r.Context(), verdict)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	//nolint:errchkjson // It fails only if the consumer is gone.
	_ = json.NewEncoder(w).Encode(api.Settled{Expired: append([]string{}, expired...)})
	return nil
}

// readVerdict is strict. A misspelt field must not pass as an ack of nothing, nor a failure as an ack.
func readVerdict(body []byte, isAck bool) (delivery.Verdict, error) {
	const shape = `send {"receipts": ["…"]}`
	var n api.Nack
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&n)
	switch {
	case errors.Is(err, io.EOF):
		err = problemf(http.StatusBadRequest, "the body is empty; %s", shape)
	case err != nil:
		err = problemf(http.StatusBadRequest, "the body cannot be read (%v); %s", err, shape)
	case decoder.More():
		err = problemf(http.StatusBadRequest, "the body holds more than one JSON value; %s", shape)
	case n.Receipts == nil:
		err = badParam("receipts", "is missing; "+shape)
	case len(n.Receipts) > api.MaxLeaseCount:
		err = badParam("receipts", "has more than 1000 items; send them in several requests")
	case isAck && n.Error != "":
		err = badParam("error", "belongs to a nack; an ack says that the messages were taken")
	case n.HTTPStatus != 0 && (n.HTTPStatus < 100 || n.HTTPStatus > 999):
		err = badParam("http_status", "must have three digits")
	}
	v := delivery.Verdict{Receipts: n.Receipts, Result: delivery.Result{HTTPStatus: n.HTTPStatus, Response: n.Response}}
	if !isAck {
		v.Err = errors.New(cmp.Or(n.Error, "the consumer sent a nack without an error"))
	}
	return v, err
}
