package admin

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// A schema is the part of JSON Schema that the OpenAPI document uses. A library for
// this would add a requirement to the go.mod of every program that imports Postern.
type schema struct {
	// Type is one name, or "null" and a name.
	Type                 any             `json:"type,omitempty"`
	Properties           json.RawMessage `json:"properties,omitempty"`
	Items                *schema         `json:"items,omitempty"`
	Ref                  string          `json:"$ref,omitempty"`
	Enum                 []string        `json:"enum,omitempty"`
	Required             []string        `json:"required,omitempty"`
	AdditionalProperties *schema         `json:"additionalProperties,omitempty"`
	ContentEncoding      string          `json:"contentEncoding,omitempty"`
}

// schemaOf describes what encoding/json writes for a type.
func schemaOf(t *testing.T, of reflect.Type) *schema {
	switch of {
	case reflect.TypeFor[time.Time]():
		return &schema{Type: "string"}
	case reflect.TypeFor[[]byte]():
		return &schema{Type: []string{"null", "string"}, ContentEncoding: "base64"}
	}
	switch of.Kind() {
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return &schema{Type: "integer"}
	case reflect.Float64:
		return &schema{Type: "number"}
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Slice:
		return &schema{Type: []string{"null", "array"}, Items: schemaOf(t, of.Elem())}
	case reflect.Map:
		return &schema{Type: []string{"null", "object"}, AdditionalProperties: schemaOf(t, of.Elem())}
	case reflect.Pointer:
		s := schemaOf(t, of.Elem())
		if name, single := s.Type.(string); single {
			s.Type = []string{"null", name}
		}
		return s
	case reflect.Struct:
		return schemaOfStruct(t, of)
	default:
		t.Fatalf("schemaOf cannot describe the type %s", of)
		return nil
	}
}

// schemaOfStruct keeps the order of the fields. It allows other properties, so that a
// generated client still works when an answer gains a field.
func schemaOfStruct(t *testing.T, of reflect.Type) *schema {
	s := &schema{Type: "object"}
	var properties []string
	for _, field := range reflect.VisibleFields(of) {
		tag := strings.Split(field.Tag.Get("json"), ",")
		name := tag[0]
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		property := testenv.Must(json.Marshal(schemaOf(t, field.Type)))(t)
		properties = append(properties, `"`+name+`":`+string(property))
		if !slices.Contains(tag[1:], "omitempty") && !slices.Contains(tag[1:], "omitzero") {
			s.Required = append(s.Required, name)
		}
	}
	s.Properties = json.RawMessage("{" + strings.Join(properties, ",") + "}")
	return s
}
