package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/admin/api"
)

// RepeatLog repeats the retirements and erasures in a saved audit log.
func (c Client) RepeatLog(ctx context.Context, params url.Values, log api.SavedLog) (api.Repetition, error) {
	body, err := json.Marshal(log)
	if err != nil {
		return api.Repetition{}, err
	}
	response, err := c.open(ctx, http.MethodPost, "audit/repeat", params, body)
	if err != nil {
		return api.Repetition{}, err
	}
	defer response.Body.Close()
	return decode[api.Repetition](c, response)
}
