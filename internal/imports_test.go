// Package internal_test checks the direction of the module's imports. The map of the code, in
// docs/how-it-works/code.md, explains the layers that these rules keep apart.
package internal_test

import (
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/ringonce/ringonce"

// patterns names packages. The module's own packages start with "./", and a pattern that ends in
// "/..." also matches the packages below it.
type patterns []string

func (p patterns) match(pkg string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		parent, hasChildren := strings.CutSuffix(pattern, "/...")
		return pkg == parent || (hasChildren && strings.HasPrefix(pkg, parent+"/"))
	})
}

// rule forbids some packages to import some others.
type rule struct {
	reason string
	// The rule binds the packages that match from and do not match exempt.
	from, exempt patterns
	// It forbids the imports that match to and do not match allowed.
	to, allowed patterns
	// indirect also forbids reaching those packages through others of the module.
	indirect bool
}

var (
	pure = patterns{
		"./dedup",
		"./internal/base/slab",
		"./internal/base/timeutil",
		"./internal/base/wire",
		"./internal/books",
		"./internal/calllist",
		"./internal/event",
		"./internal/ledger",
		"./internal/lifecycle",
		"./internal/partitioning",
		"./internal/relay/delivery",
		"./internal/relay/dispatch",
		"./internal/relay/operation",
		"./internal/relay/template",
		"./internal/stream/failover",
		"./internal/stream/ownership",
		"./internal/stream/placement",
		"./internal/stream/replay",
	}
	kafkaAndPebble = patterns{"github.com/twmb/...", "github.com/cockroachdb/..."}
	// The relay is named alone, since the other roles share some of the packages below it.
	roles = patterns{"./ingest/...", "./processor", "./internal/relay"}
)

var rules = []rule{
	{
		reason:  "the state machines do no I/O, so that they can be tested without a broker, a disk or a network",
		from:    pure,
		to:      slices.Concat(patterns{"./...", "net/...", "os/...", "syscall"}, kafkaAndPebble),
		allowed: slices.Concat(pure, patterns{"net/url"}),
	},
	{
		reason:   "the stream engine knows nothing of the roles that run on it, or of the admin API",
		from:     patterns{"./internal/stream/...", "./internal/kafka/..."},
		to:       slices.Concat(roles, patterns{"./internal/admin/...", "./internal/deadletter"}),
		indirect: true,
	},
	{
		reason:   "the gateway reaches the other roles only through Kafka or the admin listeners",
		from:     patterns{"./ingest/..."},
		to:       patterns{"./processor", "./internal/relay"},
		indirect: true,
	},
	{
		reason:   "the processor reaches the other roles only through Kafka",
		from:     patterns{"./processor"},
		to:       patterns{"./ingest/...", "./internal/relay"},
		indirect: true,
	},
	{
		reason:   "the relay reaches the other roles only through Kafka",
		from:     patterns{"./internal/relay/..."},
		to:       patterns{"./ingest/...", "./processor"},
		indirect: true,
	},
	{
		reason: "a provider is reached only through the table in package builtin, so that adding one changes nothing else",
		from:   patterns{"./..."},
		// The demo, the drill and the benchmarks play the part of Twilio.
		exempt: patterns{
			"./internal/source/provider/builtin",
			"./cmd/ringonce/internal/demo",
			"./cmd/ringonce/internal/drill",
			"./bench",
		},
		to:      patterns{"./internal/source/provider/..."},
		allowed: patterns{"./internal/source/provider", "./internal/source/provider/builtin"},
	},
	{
		reason:  "the relay reaches a kind of destination only through the interface in package driver",
		from:    patterns{"./internal/relay/..."},
		exempt:  patterns{"./internal/relay/destination"},
		to:      patterns{"./internal/relay/destination/..."},
		allowed: patterns{"./internal/relay/destination", "./internal/relay/destination/driver"},
	},
	{
		reason: "only the local store uses Pebble",
		from:   patterns{"./..."},
		// The embedded broker borrows Pebble's lock on a directory.
		exempt: patterns{"./internal/stream/store", "./internal/kafka/devbroker"},
		to:     patterns{"github.com/cockroachdb/..."},
	},
	{
		reason: "the OpenID provider that the tests sign in with must stay out of the binary",
		from:   patterns{"./..."},
		exempt: patterns{"./test"},
		to:     patterns{"github.com/zitadel/..."},
	},
	{
		reason: "an agent that imports the client must not get the server's dependencies",
		from:   patterns{"./client"},
		to:     slices.Concat(patterns{"./..."}, kafkaAndPebble),
	},
	{
		reason: "the mocks of the vendors share no code with the product, and the demo must not link package testing",
		from:   patterns{"./internal/base/vendortest"},
		to:     patterns{"./...", "testing", "net/http/httptest"},
	},
	{
		reason:  "the end-to-end tests share no code with the product, so that they can disagree with it",
		from:    patterns{"./test/..."},
		to:      patterns{"./..."},
		allowed: patterns{"./internal/kafka/devbroker", "./internal/base/certtest", "./internal/base/pgtest", "./internal/base/vendortest"},
	},
}

// graph lists what each of the module's packages imports.
type graph map[string][]string

// readGraph reads the imports of the module's source files. It leaves out the imports of unit
// tests, which may use any package to set up a case.
func readGraph(t *testing.T) graph {
	t.Helper()
	imports := graph{}
	err := fs.WalkDir(os.DirFS(".."), ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		isHidden := dir != "." && strings.HasPrefix(entry.Name(), ".")
		if isHidden || entry.Name() == "testdata" {
			return fs.SkipDir
		}
		pkg, err := build.ImportDir(filepath.Join("..", dir), 0)
		if _, hasNoGo := errors.AsType[*build.NoGoError](err); hasNoGo {
			return nil
		}
		if err != nil {
			return err
		}
		name := "./" + dir
		paths := pkg.Imports
		if name == "./test" {
			paths = slices.Concat(pkg.TestImports, pkg.XTestImports)
		}
		imports[name] = []string{}
		for _, path := range paths {
			imports[name] = append(imports[name], strings.Replace(path, module, ".", 1))
		}
		return nil
	})
	require.NoError(t, err)
	return imports
}

// violations describes each chain of imports that the rule forbids.
func (r rule) violations(imports graph) []string {
	var found []string
	for _, pkg := range slices.Sorted(maps.Keys(imports)) {
		if !r.from.match(pkg) || r.exempt.match(pkg) {
			continue
		}
		seen := map[string]bool{}
		var follow func(importer, chain string)
		follow = func(importer, chain string) {
			for _, imported := range imports[importer] {
				if seen[imported] {
					continue
				}
				seen[imported] = true
				longer := fmt.Sprintf("%s imports %s", chain, imported)
				if r.to.match(imported) && !r.allowed.match(imported) {
					found = append(found, longer)
				} else if r.indirect {
					follow(imported, longer+", which")
				}
			}
		}
		follow(pkg, pkg)
	}
	return found
}

func TestNoImportBreaksARule(t *testing.T) {
	imports := readGraph(t)
	for _, r := range rules {
		assert.Empty(t, r.violations(imports), r.reason)
	}
}

// A rule that names a package which has moved would silently stop checking it.
func TestTheRulesNameOnlyPackagesThatExist(t *testing.T) {
	packages := slices.Collect(maps.Keys(readGraph(t)))
	for _, r := range rules {
		for _, pattern := range slices.Concat(r.from, r.exempt, r.to, r.allowed) {
			if strings.HasPrefix(pattern, "./") {
				assert.True(t, slices.ContainsFunc(packages, patterns{pattern}.match), "no package matches %s", pattern)
			}
		}
	}
}

func TestTheRulesCatchAWrongImport(t *testing.T) {
	for _, wrong := range []struct{ importer, imported string }{
		{"./internal/lifecycle", "os"},
		{"./internal/event", "./config"},
		{"./internal/stream", "./internal/admin/api"},
		{"./internal/base/memory", "./internal/admin/api"}, // the engine would reach the API through it
		{"./ingest/internal/toolapi", "./internal/relay"},
		{"./processor", "./internal/relay"},
		{"./internal/relay", "./processor"},
		{"./config", "./internal/source/provider/twilio"},
		{"./internal/relay", "./internal/relay/destination/httpdriver"},
		{"./processor", "github.com/cockroachdb/pebble/v2"},
		{"./client", "./internal/event"},
		{"./test", "./internal/event"},
	} {
		imports := readGraph(t)
		imports[wrong.importer] = append(imports[wrong.importer], wrong.imported)
		var found []string
		for _, r := range rules {
			found = append(found, r.violations(imports)...)
		}
		assert.Contains(t, strings.Join(found, "\n"), "imports "+wrong.imported, "from %s", wrong.importer)
	}
}
