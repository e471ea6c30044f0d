package event

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

func TestAScopeIsWrittenOnlyAsATextThatParsesToIt(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "a", "a", "a", "b", "", "a/a", "a%2Fa", "+1 é", strings.Repeat("a", maxScopeBytes)})
	seeded.Check(t, func(t *rapid.T) {
		draw := func() Scope {
			return Scope{parts.Draw(t, "tenant"), parts.Draw(t, "provider"), parts.Draw(t, "account"), parts.Draw(t, "environment")}
		}
		scope := draw()
		for _, text := range []string{scope.String(), draw().String()} {
			parsed, err := ParseScope(text)
			require.Equal(t, err == nil && parsed == scope, scope.IsWrittenAs([]byte(text)))
		}
	})
}
