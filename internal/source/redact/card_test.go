package redact

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheQuickLookMissesNoCardAndPassesAUsualCallback(t *testing.T) {
	for body, want := range map[string]bool{
		"Digits=4222222222222":                                true,
		"Digits=%34%32%32%32%32%32%32%32%32%32%32%32%32":      true,
		"Speech=4222%2C+2222%2d2222%2E%202":                   true,
		`{"speech":"5%4222222222222"}`:                        true,
		`{"speech":"5%3782822463100"}`:                        true,
		`{"digits":"\u0034222222222222"}`:                     true,
		"Timestamp=Mon%2C+02+Mar+2026+10%3A06%3A10+%2B0000":   false,
		"From=%2B14155550100&To=%2B14155550199&Digits=1234%2": false,
	} {
		assert.Equal(t, want, mayHoldCard([]byte(body)), body)
	}
}

func TestSkippingBytesDoesNotChangeTheQuickLook(t *testing.T) {
	pieces := []string{
		"4", "42", "4242", "424242", "4242", " ", "+", ",", ".", "-", "%20", "%34", "%2B", "%3A", "%", "%2",
		"%2C", "%2D", "%2E", "%2c", "%2d", "%2e", "c", "&x=", `\u0034`,
	}
	random := rand.New(rand.NewPCG(1, 1))
	answers := map[bool]int{}
	for range 20_000 {
		var body []byte
		for range random.IntN(30) {
			body = append(body, pieces[random.IntN(len(pieces))]...)
		}
		want := hasCloseDigits(body)
		require.Equal(t, want, mayHoldCard(body), "%s", body)
		answers[want]++
	}
	assert.Greater(t, min(answers[true], answers[false]), 1000)
}
