package console

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// This file gives a form back as it was sent, with the reason why it was refused. It works on the finished page, so
// that no template has to provide for it.

// refill returns the page with the notice's form filled in. It reports false if the page does not have that form.
func refill(page string, n notice) (string, bool) {
	document, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return page, false
	}
	form := findForm(document, n)
	if form == nil {
		return page, false
	}
	for _, field := range fieldsOf(form) {
		fill(field, n.Form.Values)
	}
	// The page is not refreshed while it has this class. A form that is only a button has nothing to lose by a refresh.
	if n.IsInput || slices.ContainsFunc(fieldsOf(form), func(field *html.Node) bool { return !isHidden(field) }) {
		setAttribute(form, "class", attribute(form, "class")+" refused")
	}
	keepButton(form, n.Form.Action)
	for ancestor := range form.Ancestors() {
		if ancestor.DataAtom == atom.Details {
			setAttribute(ancestor, "open", "")
		}
	}
	if n.IsInput {
		remove(document, "data-notice")
		showError(form, n)
	}
	if n.Form.Action == "" {
		remove(document, "data-results")
	}
	var filled strings.Builder
	if err := html.Render(&filled, document); err != nil {
		return page, false
	}
	return filled.String(), true
}

// keepButton makes Enter repeat the button that was pressed. A browser uses the form's first button for Enter, and that
// may do something else, such as pause where the operator chose to quarantine.
func keepButton(form *html.Node, action string) {
	if action == "" || sameAddress(attribute(form, "action"), action) {
		return
	}
	button := &html.Node{Type: html.ElementNode, Data: "button", DataAtom: atom.Button}
	setAttribute(button, "formaction", action)
	setFlag(button, "hidden", true)
	form.InsertBefore(button, form.FirstChild)
}

func findForm(document *html.Node, n notice) *html.Node {
	for _, main := range elements(document, atom.Main) {
		for _, form := range elements(main, atom.Form) {
			isPost := attribute(form, "method") == "post"
			switch {
			case n.Form.Action != "" && isPost && couldHaveSent(form, *n.Form):
				return form
			case n.Form.Action == "" && !isPost && (n.Field == "" || visibleField(form, n.Field) != nil):
				return form
			}
		}
	}
	return nil
}

// couldHaveSent also compares the hidden fields. They tell similar forms apart, and they say what the operator saw.
func couldHaveSent(form *html.Node, sent filledForm) bool {
	leadsThere := func(button *html.Node) bool { return sameAddress(attribute(button, "formaction"), sent.Action) }
	if !sameAddress(attribute(form, "action"), sent.Action) && !slices.ContainsFunc(elements(form, atom.Button), leadsThere) {
		return false
	}
	names := map[string]bool{}
	for _, field := range elements(form, atom.Input, atom.Select, atom.Textarea, atom.Button) {
		name := attribute(field, "name")
		names[name] = true
		if isHidden(field) && !isPlumbing(name) && !slices.Contains(sent.Values[name], attribute(field, "value")) {
			return false
		}
	}
	for name := range sent.Values {
		if !names[name] {
			return false
		}
	}
	return true
}

// sameAddress allows for a browser's own way of escaping an address.
func sameAddress(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && first.Path == second.Path && first.Query().Encode() == second.Query().Encode()
}

func fill(field *html.Node, values url.Values) {
	given := values[attribute(field, "name")]
	switch kind := attribute(field, "type"); {
	case kind == "hidden" || kind == "password":
	case kind == "checkbox" || kind == "radio":
		value := attribute(field, "value")
		setFlag(field, "checked", slices.Contains(given, value) || value == "" && given != nil)
	case given == nil:
	case field.DataAtom == atom.Select:
		for _, option := range elements(field, atom.Option) {
			value := attribute(option, "value")
			if !hasAttribute(option, "value") && option.FirstChild != nil {
				value = option.FirstChild.Data
			}
			setFlag(option, "selected", slices.Contains(given, value))
		}
	default:
		setAttribute(field, "value", given[0])
	}
}

// showError puts the message beside its field, or else at the top of the form. The focus takes the browser there.
func showError(form *html.Node, n notice) {
	const id = "refusal"
	message := &html.Node{Type: html.ElementNode, Data: "span", Attr: []html.Attribute{
		{Key: "id", Val: id}, {Key: "class", Val: "refusal"}, {Key: "role", Val: "alert"},
	}}
	text, focus := n.Text, message
	if field := visibleField(form, n.Field); field == nil {
		form.InsertBefore(message, form.FirstChild)
		setAttribute(message, "tabindex", "-1")
	} else {
		field.Parent.AppendChild(message)
		setAttribute(field, "aria-invalid", "true")
		setAttribute(field, "aria-describedby", id)
		text, focus = aboutThisField(n), field
	}
	setAttribute(focus, "autofocus", "")
	message.AppendChild(&html.Node{Type: html.TextNode, Data: text})
}

// aboutThisField drops the API's name for a field from the start of a message, because its label may differ.
func aboutThisField(n notice) string {
	name, rest, _ := strings.Cut(n.Text, " ")
	verb, _, _ := strings.Cut(rest, " ")
	switch {
	case strings.EqualFold(name, n.Field+":"):
		return sentence(rest)
	case strings.EqualFold(name, n.Field) && verb == "must":
		return "This " + rest
	}
	return n.Text
}

func fieldsOf(form *html.Node) []*html.Node { return elements(form, atom.Input, atom.Select) }

func visibleField(form *html.Node, name string) *html.Node {
	for _, field := range fieldsOf(form) {
		if attribute(field, "name") == name && !isHidden(field) {
			return field
		}
	}
	return nil
}

func isHidden(field *html.Node) bool { return attribute(field, "type") == "hidden" }

func elements(root *html.Node, kinds ...atom.Atom) (found []*html.Node) {
	for node := range root.Descendants() {
		if slices.Contains(kinds, node.DataAtom) {
			found = append(found, node)
		}
	}
	return found
}

// remove takes out every element that has an attribute.
func remove(root *html.Node, key string) {
	for _, node := range slices.Collect(root.Descendants()) {
		if hasAttribute(node, key) {
			node.Parent.RemoveChild(node)
		}
	}
}

func hasAttribute(node *html.Node, key string) bool {
	return slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == key })
}

func attribute(node *html.Node, key string) string {
	for _, a := range node.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

func setAttribute(node *html.Node, key, value string) {
	setFlag(node, key, false)
	node.Attr = append(node.Attr, html.Attribute{Key: key, Val: value})
}

func setFlag(node *html.Node, key string, on bool) {
	node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool { return a.Key == key })
	if on {
		node.Attr = append(node.Attr, html.Attribute{Key: key})
	}
}
