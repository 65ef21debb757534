package rewrite

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	adyenItems    = "notificationItems"
	adyenItem     = "NotificationRequestItem"
	maxAdyenItems = 100
)

func adyenFields() []string {
	return []string{
		"pspReference", "originalReference", "merchantAccountCode", "merchantReference",
		"amount.value", "amount.currency", "eventCode", "success",
	}
}

func adyenSignedFields() []string {
	fields := adyenFields()
	for i, field := range fields {
		fields[i] = adyenItems + "[]." + adyenItem + "." + field
	}
	return fields
}

func applyAdyen(body []byte, field string) (Result, error) {
	_, items, err := parseAdyen(body)
	if err != nil {
		return Result{}, err
	}
	result := Result{ContentType: JSON}
	signed := map[string]*node{}
	for _, item := range items {
		text, values, err := adyenSigned(item)
		if err != nil {
			return Result{}, err
		}
		signed[text] = &node{kind: '{', children: []*node{values}}
		result.Items = append(result.Items, Item{
			Forms:     [][]byte{[]byte(text)},
			Signature: item.member("additionalData").stringMember(field),
		})
	}
	// The order of the items and their repeats are not signed, so neither may make a batch look new.
	list := &node{kind: '[', name: adyenItems}
	for _, text := range slices.Sorted(maps.Keys(signed)) {
		list.children = append(list.children, signed[text])
	}
	result.Fields = (&node{kind: '{', children: []*node{list}}).json()
	return result, nil
}

func parseAdyen(body []byte) (root *node, items []*node, err error) {
	root, err = parseObject(body)
	if err != nil {
		return nil, nil, err
	}
	list, err := root.unambiguousMember(adyenItems)
	if err != nil {
		return nil, nil, err
	}
	if list == nil || list.kind != '[' || len(list.children) == 0 || len(list.children) > maxAdyenItems {
		return nil, nil, fmt.Errorf("%s must list 1 to %d items", adyenItems, maxAdyenItems)
	}
	for _, wrapper := range list.children {
		item, err := wrapper.unambiguousMember(adyenItem)
		if err != nil {
			return nil, nil, err
		}
		if item == nil || item.kind != '{' {
			return nil, nil, errors.New("an item lacks its " + adyenItem)
		}
		items = append(items, item)
	}
	return root, items, nil
}

// adyenSigned returns the text that Adyen signs, and a copy of the item with only the signed values, as strings.
func adyenSigned(item *node) (string, *node, error) {
	amount, err := item.unambiguousMember("amount")
	if err != nil {
		return "", nil, err
	}
	if amount != nil && amount.kind != '{' && amount.kind != 'n' {
		return "", nil, errors.New("amount is not an object")
	}
	signedAmount := &node{kind: '{', name: "amount"}
	signedItem := &node{kind: '{', name: adyenItem, children: []*node{signedAmount}}
	var texts []string
	for _, field := range adyenFields() {
		from, to := item, signedItem
		name, inAmount := strings.CutPrefix(field, "amount.")
		if inAmount {
			from, to = amount, signedAmount
		}
		value, err := from.unambiguousMember(name)
		if err != nil {
			return "", nil, err
		}
		var text string
		if value != nil && value.kind != 'n' {
			text = value.text
			// Adyen does not escape colons. Allowing them in only one field keeps text from moving between fields.
			if value.kind == '{' || value.kind == '[' || name != "merchantReference" && strings.Contains(text, ":") {
				return "", nil, fmt.Errorf("%s is not a plain value", field)
			}
		}
		texts = append(texts, text)
		to.set(&node{kind: '"', name: name, text: text})
	}
	return strings.Join(texts, ":"), signedItem, nil
}

// unambiguousMember is like member, but fails if the name also occurs in another letter case. A parser that ignores
// case, such as Go's, could read the unsigned member.
func (n *node) unambiguousMember(name string) (*node, error) {
	inOtherCase := func(c *node) bool { return c.name != name && strings.EqualFold(c.name, name) }
	if n != nil && slices.ContainsFunc(n.children, inOtherCase) {
		return nil, fmt.Errorf("%s occurs in another case, so the app might read another value than the one signed",
			name)
	}
	return n.member(name), nil
}

func embedAdyen(body []byte, field string, signatures []string) ([]byte, error) {
	root, items, err := parseAdyen(body)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		data := item.member("additionalData")
		if data == nil || data.kind != '{' {
			data = &node{kind: '{', name: "additionalData"}
			item.set(data)
		}
		data.set(&node{kind: '"', name: field, text: signatures[i]})
	}
	return root.json(), nil
}
