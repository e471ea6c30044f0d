// Package callstate defines those of the processor's private records that the commands read or
// write too: the keys of a partition's state, and the signed approval, grow record and pass in the
// events topic.
//
// A partition's state is an ordered key-value store. It lives in Pebble, and every write to it is
// also a record of the processor's changelog, with the same key and value. The first byte of a key
// says what the key holds:
//
//	0x00 ...            the input position and other records of the engine    internal/stream
//	B ...               line items and totals                                 internal/ledger
//	L ...               dead letters                                          internal/deadletter
//	R ...               the books: each source's reconciled days              internal/books
//	T ...               daily counters                                        internal/admin/stats/daily
//	Z ...               which calls have been erased, and who asked           internal/erasure
//	c                   the partition's clock                                 processor/clock.go
//	g                   the partition counts that it has adopted              [Adoption]
//	h SUBJECT-ID KEY    a held event's trace context                          processor/heldtraces.go
//	i CALL-HASH OFFSET  an ignored record, for the call's timeline            processor/offsetmarks.go
//	l ...               the call lists of its ancestors                       internal/calllist
//	m OFFSET            a mark on an input offset that left no receipt        [OffsetMark]
//	o SUBJECT-ID        an open call: its held events and when to wake it     [OpenCall]
//	p EFFECT-ID         an effect that was published before a restore         [PublishedEntry]
//	r SUBJECT-ID ...    a call's receipts, with its progress                  dedup
//	u                   the recovery that follows a restore                   [Recovery]
//	w                   the dedup window's summary                            dedup
//
// All of these are stored formats: a release must read what earlier releases wrote. The package
// does no I/O.
package callstate

// The keys and key prefixes that the processor itself owns. Each is one byte long.
const (
	AdoptionKey      = "g"
	CallListPrefix   = "l"
	ClockKey         = "c"
	HeldTracePrefix  = "h"
	IgnoredPrefix    = "i"
	OffsetMarkPrefix = "m"
	OpenCallPrefix   = "o"
	PublishedPrefix  = "p"
	RecoveryKey      = "u"
)
