package source

import (
	"slices"
	"strings"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
	"github.com/ringonce/ringonce/internal/source/redact"
)

// When a mapping is corrected, a body that was applied before can get another meaning. Its retry
// would then be a conflict. So the processor also compares such a body's former meaning with a
// receipt that is older than the correction.

// MayHaveFormerMeaning reports whether an earlier mapping may have given the arrival's event
// another meaning.
func (a *Arrival) MayHaveFormerMeaning() bool {
	_, isCorrected := a.Source.provider.(provider.FormerReader)
	return isCorrected || a.MeaningLacksCredential()
}

// MeaningLacksCredential reports whether the event's meaning includes a credential's mask, where it
// formerly included the credential. No release has applied a custom event with a credential in it.
func (a *Arrival) MeaningLacksCredential() bool {
	if a.Event.IsCustom() {
		return false
	}
	return a.Event.MeansAllItsData() && strings.Contains(a.Event.Data.Provider, redact.CredentialMask)
}

// FormerMeaning returns the meaning that the arrival's event had under the earlier mapping, as far
// as it can still be derived. It reports false if that mapping gave no such event.
func (a *Arrival) FormerMeaning(keyer *event.Keyer) (event.Meaning, bool) {
	former := *a.Event
	if reader, isCorrected := a.Source.provider.(provider.FormerReader); isCorrected {
		read := reader.DecodeFormer(a.Body)
		// A claim has the data of the event that made it, and a type of its own.
		if read == nil || (read.Type != former.Type && a.Claim == nil) {
			return nil, false
		}
		former.Data = read.Data
	}
	meaning := keyer.Meaning(&former)
	if a.MeaningLacksCredential() {
		meaning = slices.DeleteFunc(meaning, event.Fact.IsOfAllData)
	}
	return meaning, true
}
