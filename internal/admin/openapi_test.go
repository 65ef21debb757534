package admin

import (
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Security   []map[string][]string           `json:"security"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	components struct {
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
		Schemas         map[string]*schema           `json:"schemas"`
	}
	operation struct {
		ID          string                `json:"operationId"`
		Summary     string                `json:"summary"`
		Description string                `json:"description,omitempty"`
		Servers     []server              `json:"servers,omitempty"`
		Security    []map[string][]string `json:"security,omitempty"`
		Parameters  []parameter           `json:"parameters,omitempty"`
		RequestBody *message              `json:"requestBody,omitempty"`
		Responses   map[string]message    `json:"responses"`
	}
	server struct {
		URL         string `json:"url"`
		Description string `json:"description"`
	}
	parameter struct {
		Name        string  `json:"name"`
		In          string  `json:"in"`
		Required    bool    `json:"required,omitempty"`
		Description string  `json:"description,omitempty"`
		Schema      *schema `json:"schema"`
	}
	message struct {
		Description string                        `json:"description"`
		Required    bool                          `json:"required,omitempty"`
		Content     map[string]map[string]*schema `json:"content"`
	}
)

func TestOpenAPIIsCurrent(t *testing.T) {
	d := document{
		OpenAPI: "3.1.0",
		Info: map[string]string{
			"title": "Postern admin API", "version": "1",
			"description": "Served on admin_listen, except for the operations under /pull/. An unknown or empty parameter is an error. " +
				"Answers may gain fields.",
		},
		Security: []map[string][]string{{"token": {}}},
		Paths:    map[string]map[string]operation{},
		Components: components{
			SecuritySchemes: map[string]map[string]string{
				"token":     {"type": "http", "scheme": "bearer"},
				"pullToken": {"type": "http", "scheme": "bearer", "description": "The pull.token of the destination in the path"},
			},
			Schemas: map[string]*schema{},
		},
	}
	for _, r := range new(Server).routes() {
		method, path, _ := strings.Cut(r.pattern, " ")
		if d.Paths[api.Prefix+path] == nil {
			d.Paths[api.Prefix+path] = map[string]operation{}
		}
		d.Paths[api.Prefix+path][strings.ToLower(method)] = d.describe(t, r)
		if method == http.MethodGet && strings.Contains(r.params, "limit") != strings.Contains(r.params, "cursor") {
			t.Errorf("%s is only half paged", r.pattern)
		}
	}
	d.describePulling(t)
	testenv.Generated(t, "openapi.json", string(testenv.Must(json.MarshalIndent(d, "", " "))(t))+"\n")
}

func (d document) describe(t *testing.T, r route) operation {
	op := operation{ID: r.name, Summary: r.summary, Responses: map[string]message{
		"200":     d.message(t, "Done", r.mediaType, r.result),
		"default": d.message(t, "An error (RFC 9457)", "application/problem+json", reflect.TypeFor[api.Problem]()),
	}}
	switch forApp := r.options&forApps != 0; {
	case forApp && r.needsOperator():
		op.Description = "Needs an app's or an operator's token."
	case forApp:
		op.Description = "An app's token may do this too."
	case r.needsOperator():
		op.Description = "Needs an operator's token."
	}
	if r.isForSupport() {
		op.Description = strings.TrimSpace(op.Description + " The role support may do this too, and gets fewer fields.")
	}
	if r.options&takesOrder != 0 {
		op.RequestBody = new(d.message(t, "What the app expects", "application/json", reflect.TypeFor[api.NewOrder]()))
		op.RequestBody.Required = true
	}
	if r.options&takesLog != 0 {
		op.RequestBody = new(d.message(t, "Records from before the restore", "application/json", reflect.TypeFor[api.SavedLog]()))
		op.RequestBody.Required = true
	}
	if r.options&takesKey != 0 {
		op.RequestBody = new(d.message(t, "Set exactly one field", "application/json", reflect.TypeFor[api.NewKey]()))
		op.RequestBody.Required = true
	}
	for _, name := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(r.pattern, -1) {
		op.Parameters = append(op.Parameters, parameter{name[1], "path", true, "", &schema{Type: "string"}})
	}
	for _, p := range paramsOf(r) {
		if p.about == "" {
			t.Errorf("%s takes %s, which is not among the params", r.pattern, p.name)
		}
		shape, about := &schema{Type: p.jsonType, Enum: p.options}, p.about+"."
		if p.jsonType == "" {
			shape.Type = "string"
		}
		if p.rule != "" && p.options == nil && p.jsonType != "boolean" {
			about += " It must be " + p.rule + "."
		}
		op.Parameters = append(op.Parameters, parameter{p.name, "query", p.required, about, shape})
	}
	return op
}

func (d document) message(t *testing.T, about, mediaType string, of reflect.Type) message {
	content := map[string]*schema{}
	if of.Name() != "" {
		shape := schemaOf(t, of)
		if other := d.Components.Schemas[of.Name()]; other != nil && !reflect.DeepEqual(other, shape) {
			t.Errorf("two types are named %s", of.Name())
		}
		d.Components.Schemas[of.Name()], content["schema"] = shape, &schema{Ref: "#/components/schemas/" + of.Name()}
	}
	return message{Description: about, Content: map[string]map[string]*schema{mediaType: content}}
}
