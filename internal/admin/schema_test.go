package admin

import (
	"cmp"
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
	seen := map[string]bool{}
	for _, field := range fieldsOf(of) {
		if seen[field.name] {
			continue
		}
		seen[field.name] = true
		property := testenv.Must(json.Marshal(schemaOf(t, field.of)))(t)
		properties = append(properties, `"`+field.name+`":`+string(property))
		if !field.optional {
			s.Required = append(s.Required, field.name)
		}
	}
	s.Properties = json.RawMessage("{" + strings.Join(properties, ",") + "}")
	return s
}

type jsonField struct {
	name     string
	of       reflect.Type
	optional bool
}

// fieldsOf lists a struct's fields, with those of the structs that it embeds. Behind a pointer, all are optional.
func fieldsOf(of reflect.Type) (fields []jsonField) {
	for field := range of.Fields() {
		tag := strings.Split(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && field.Type.Kind() == reflect.Pointer:
			for _, inner := range fieldsOf(field.Type.Elem()) {
				fields = append(fields, jsonField{inner.name, inner.of, true})
			}
		case field.Anonymous:
			fields = append(fields, fieldsOf(field.Type)...)
		case field.IsExported() && tag[0] != "-":
			optional := slices.Contains(tag[1:], "omitempty") || slices.Contains(tag[1:], "omitzero")
			fields = append(fields, jsonField{cmp.Or(tag[0], field.Name), field.Type, optional})
		}
	}
	return fields
}
