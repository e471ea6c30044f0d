package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-yaml/ast"
)

// document is one file being read: where each key is, and what is wrong.
type document struct {
	name     string
	lines    map[string]int // by dotted path
	files    digests        // that it has read
	anchors  map[string]ast.Node
	expanded []string // into the templates of the destination being read
	problems []remark
	warnings []remark
}

type remark struct {
	line int
	path string
	text string
}

func (d *document) has(path string) bool {
	_, ok := d.lines[path]
	return ok
}

// remark points at the key, or at its nearest parent if the file lacks it.
func (d *document) remark(path, text string) remark {
	at := path
	for !d.has(at) && at != "" {
		at = at[:max(strings.LastIndexAny(at, ".["), 0)]
	}
	return remark{d.lines[at], path, text}
}

// fail keeps only a key's first problem, since later ones follow from it.
func (d *document) fail(path, format string, args ...any) {
	if !d.failed(path) {
		d.problems = append(d.problems, d.remark(path, fmt.Sprintf(format, args...)))
	}
}

func (d *document) failed(path string) bool {
	return slices.ContainsFunc(d.problems, func(r remark) bool {
		return r.path == path || strings.HasPrefix(path, r.path+".")
	})
}

func (d *document) warn(path, format string, args ...any) {
	d.warnings = append(d.warnings, d.remark(path, fmt.Sprintf(format, args...)))
}

func (d *document) format(remarks []remark) []string {
	slices.SortStableFunc(remarks, func(a, b remark) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, r := range remarks {
		where := d.name
		if r.line > 0 {
			where += fmt.Sprintf(":%d", r.line)
		}
		if r.path != "" {
			where += ": " + r.path
		}
		lines = append(lines, where+": "+r.text)
	}
	return lines
}

func (d *document) err() error {
	if len(d.problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(d.format(d.problems), "\n"))
}

// suggest offers the nearest known word, and all of them if none is near.
func suggest(word string, known []string) string {
	if len(known) == 0 {
		return "none is defined"
	}
	distance := func(candidate string) int { return levenshtein.ComputeDistance(strings.ToLower(word), candidate) }
	nearest := slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	if distance(nearest) <= max(2, len(nearest)/2) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of " + strings.Join(known, ", ")
}
