package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// edit replaces a text that occurs exactly once in a file below internal.
type edit struct{ file, old, with string }

// breaks are edits that each take one safeguard out. They are laid over the sources when the campaign
// builds the product, so the product has no switch for any of them.
var breaks = map[string]edit{
	"early-write": {"stream/commit.go", "	err := t.producer.commit(ctx, t.tx.records, t.position.next)", `
		if before, err := t.db.Checkpoint(t.partition); err != nil || t.local.Apply(before) != nil {
			return 0, err
		}
		err := t.producer.commit(ctx, t.tx.records, t.position.next)`},
	"no-catch-up": {"stream/takeover.go", "t.restorer.restore(ctx, t.partition, action, kafka.Pace{})", "t.fencedAt, ctx.Err()"},
	"no-fencing": {
		"stream/producer.go",
		`fmt.Sprintf("%s-%d", group, partition)`,
		`fmt.Sprintf("%s-%d-%s", group, partition, cluster.MemberFile(role.Name))`, // The path is in the process's data_dir.
	},
	"no-id-check":  {"relay/destination/pgdriver/transaction.go", "if len(newIDs) < len(messages) {", "if len(newIDs) < 0 {"},
	"no-ancestors": {"partitioning/route.go", "partition >= h.First()", "false"},
	"no-spooling":  {"../ingest/spooler.go", "spoolErr := s.spool.Append(records)", "var spoolErr error"},
	"no-reload":    {"relay/reload.go", "r.member.Reopen()", ""},
	"new-keys":     {"event/key.go", "identityVersion, kind)", "identityVersion+1, kind)"},
	"no-evidence":  {"stream/peers.go", "w.detector.IsDeadIfRefused(process, time.Now())", "true"},
	"moved-operations": {
		"relay/operation_lifecycle.go",
		"if op != nil {\n\t\treturn t.applyRequest(op, &asked)",
		"if op != nil && t.partition == kafka.HomeOf(operation.ID(asked.KeyHash).KeyPart(), t.history.Last()) {\n\t\treturn t.applyRequest(op, &asked)",
	},
}

// apply returns the path of the file, and its text with the edit made.
func (e edit) apply() (path string, broken []byte, err error) {
	path, err = filepath.Abs(filepath.Join("../internal", e.file))
	if err != nil {
		return "", nil, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", nil, err
	}
	if count := strings.Count(string(text), e.old); count != 1 {
		return "", nil, fmt.Errorf("%s has the text to break %d times", e.file, count)
	}
	return path, []byte(strings.Replace(string(text), e.old, e.with, 1)), nil
}

// overlayFor returns a file for go build's -overlay.
func overlayFor(name string) string {
	if _, known := breaks[name]; !known {
		panic(fmt.Sprint("-campaign.break takes one of ", slices.Sorted(maps.Keys(breaks))))
	}
	path, broken, err := breaks[name].apply()
	if err != nil {
		panic(err)
	}
	source := filepath.Join(buildDir, name+".go")
	if err := os.WriteFile(source, broken, 0o600); err != nil {
		panic(err)
	}
	overlay := filepath.Join(buildDir, name+".json")
	replace := map[string]string{path: source}
	text, _ := json.Marshal(struct{ Replace map[string]string }{Replace: replace}) // Strings can always be encoded.
	if err := os.WriteFile(overlay, text, 0o600); err != nil {
		panic(err)
	}
	return overlay
}

func TestTheCampaignsBreaksStillCompile(t *testing.T) {
	t.Parallel()
	for name, edit := range breaks {
		output, err := exec.Command("go", "build", "-overlay", overlayFor(name), filepath.Join("../internal", filepath.Dir(edit.file))).CombinedOutput()
		assert.NoError(t, err, "%s: %s", name, output)
	}
}
