package pull

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/envelope"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// answerTime limits how long a consumer that does not read can keep a batch in memory.
const answerTime = time.Minute

func (c caller) lease(w http.ResponseWriter, r *http.Request) error {
	options, err := c.readOptions(r.URL.RawQuery)
	if err != nil {
		return err
	}
	// Once the body has been read to its end, net/http notices a consumer that hangs up.
	start, err := io.ReadAll(io.LimitReader(r.Body, 16))
	if text := strings.TrimSpace(string(start)); err != nil || text != "" && text != "{}" {
		return problemf(http.StatusBadRequest, "options go in the query string, not in a body")
	}
	return c.puller.Lease(r.Context(), options, func(batch delivery.Batch) error {
		answer := http.NewResponseController(w)
		_ = answer.SetWriteDeadline(time.Now().Add(answerTime)) // Our server supports it.
		w.Header().Set("Content-Type", "application/json")
		if err := writeBatch(w, batch); err != nil {
			return err
		}
		return answer.Flush()
	})
}

func (c caller) readOptions(rawQuery string) (o delivery.LeaseOptions, err error) {
	o = delivery.LeaseOptions{Token: c.token, Max: api.DefaultLeaseCount, Duration: c.destination.Timeout}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return o, problemf(http.StatusBadRequest, "the query string cannot be read: %v", err)
	}
	for name, values := range query {
		switch {
		case len(values) > 1:
			err = badParam(name, "is given twice")
		case name == "max":
			o.Max, err = strconv.Atoi(values[0])
			if err != nil || o.Max < 1 || o.Max > api.MaxLeaseCount {
				err = badParam(name, fmt.Sprintf("must be a number from 1 to %d", api.MaxLeaseCount))
			}
		case name == "wait":
			o.Wait, err = readDuration(name, values[0], 0, api.MaxLeaseWait)
		case name == "for":
			o.Duration, err = readDuration(name, values[0], spec.ShortestLease, spec.LongestLease)
		default:
			err = badParam(name, "is not a parameter; they are max, wait and for")
		}
		if err != nil {
			return o, err
		}
	}
	return o, nil
}

func readDuration(name, text string, shortest, longest time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < shortest || d > longest {
		return 0, badParam(name, fmt.Sprintf("must be a time with its unit, such as 20s, from %s to %s",
			shortest, yamlread.FormatDuration(longest)))
	}
	return d, nil
}

func badParam(name, rule string) error {
	return &api.Problem{Status: http.StatusBadRequest, Param: name, Detail: name + " " + rule}
}

// writeBatch writes an [api.Leased]. It encodes one message at a time, so that memory never holds the whole batch twice.
func writeBatch(w io.Writer, batch delivery.Batch) error {
	if len(batch.Leases) == 0 {
		return json.NewEncoder(w).Encode(api.Leased{Messages: []api.LeasedMessage{}, Held: batch.Held})
	}
	out := bufio.NewWriterSize(w, 64<<10)
	encoder, before := json.NewEncoder(out), `{"messages":[`
	for _, lease := range batch.Leases {
		wrapped, err := envelope.Wrap(batch.Target.Destination, lease)
		if err != nil {
			return err
		}
		m := api.LeasedMessage{Receipt: lease.Receipt, Headers: make(map[string]string, len(wrapped.Headers)), Body: wrapped.Body}
		if m.Body == nil {
			m.Body = []byte{} // A nil body would be encoded as null.
		}
		for _, header := range wrapped.Headers {
			m.Headers[header.Name] = header.Value
		}
		_, _ = out.WriteString(before) // Flush returns the first error.
		if err := encoder.Encode(m); err != nil {
			return err
		}
		before = ","
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}
