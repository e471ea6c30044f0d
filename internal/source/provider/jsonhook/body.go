package jsonhook

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/source/form"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// formStart matches the name of a form's first field. Text that starts in any other way, such as
// XML, must not be redacted as a form, because redaction would not find its fields.
var formStart = regexp.MustCompile(`^&?[\pL\pN_%][\pL\pN_%.:+\[\]-]*=`)

// IsForm reports whether a body is a URL-encoded form.
func (*Provider) IsForm(raw []byte) bool { return formStart.Match(provider.Trim(raw)) }

// Field returns the value at a path in the body. It does not look in the query, which no kind of
// signature covers.
func (p *Provider) Field(raw []byte, _, path string) (string, error) {
	b, err := p.parse(raw)
	if err != nil {
		return "", err
	}
	value := b.Text(path, b.get(path))
	return value, b.Err
}

// body is one body that is being decoded. Its methods keep their first error in Err.
type body struct {
	provider.Fields
	// root is the JSON object, or an object of the form's fields.
	root   gjson.Result
	isForm bool
}

// parse reads a JSON object or a form.
func (p *Provider) parse(raw []byte) (*body, error) {
	if !p.IsForm(raw) {
		root, err := provider.ParseObject(raw)
		if err != nil {
			return nil, fmt.Errorf("%w; a body must be a JSON object or a URL-encoded form", err)
		}
		return &body{root: root}, nil
	}
	var fields form.Form
	if !fields.Parse(provider.Trim(raw)) {
		return nil, errors.New("the body starts like a form, but a % is not followed by two hexadecimal digits")
	}
	return &body{root: gjson.Parse(fields.JSON()), isForm: true}, nil
}

// get returns the value at a path. A form has no nesting, so there the whole path is a field's name.
func (b *body) get(path string) gjson.Result {
	if !b.isForm {
		return b.root.Get(path)
	}
	name := strings.ReplaceAll(path, `\`, "")
	value := b.root.Get(gjson.Escape(name))
	if value.IsArray() {
		b.Check(provider.GivenTwice(name))
	}
	return value
}

// first returns the first of the paths that has a value, and that value. If none has, the path that
// it returns names them all, for use in an error.
func (b *body) first(paths []string) (path string, value gjson.Result) {
	for _, path := range paths {
		if value := b.get(path); value.Type != gjson.Null && value.Raw != `""` {
			return path, value
		}
	}
	return strings.Join(paths, " or "), gjson.Result{}
}

// has reports whether any of the paths has a value.
func (b *body) has(paths []string) bool {
	_, value := b.first(paths)
	return value.Exists()
}

// textAt is like first, but returns the value as text.
func (b *body) textAt(paths []string) (path, text string) {
	path, value := b.first(paths)
	return path, b.Text(path, value)
}

func (b *body) text(paths []string) string    { return b.Text(b.first(paths)) }
func (b *body) time(paths []string) time.Time { return b.Time(b.first(paths)) }
