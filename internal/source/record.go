package source

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source/cloudevents"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// The headers of a record in the events topic, as docs/reference/formats.md lists them. A plain
// producer sets at most the first. The others are the record's stamp, which a gateway writes, or a
// processor that forwards the record to another partition.
const (
	headerSource     = "ringonce-source"
	headerProvider   = "ringonce-provider"
	headerScope      = "ringonce-scope"
	headerReceivedAt = kafka.HeaderReceivedAt
	headerLabels     = "ringonce-labels"
	headerCopyID     = "ringonce-delivery"
	headerHidden     = "ringonce-hidden"
	headerKey        = "ringonce-key"
	headerClaim      = "ringonce-claim"
	headerChecked    = "ringonce-checked"
	headerWait       = "ringonce-wait"
	headerVia        = "ringonce-via"
	headerTooOld     = "ringonce-too-old"
)

// These bound what a producer can add to a call's state by forging a stamp.
const (
	maxIDBytes    = 512
	maxLabelBytes = 8 << 10
)

// MarkAwaited marks a record whose sender waits for the verdict. It returns the token by which the
// gateway can ask the processor for that verdict.
func MarkAwaited(record *kgo.Record) string {
	token := rand.Text()
	record.Headers = append(record.Headers, kgo.RecordHeader{Key: headerWait, Value: []byte(token)})
	return token
}

// AwaitedAs returns the token that [MarkAwaited] gave a record, or "" if nobody waits for it.
func AwaitedAs(record *kgo.Record) string {
	for _, header := range record.Headers {
		if header.Key == headerWait && len(header.Value) <= maxIDBytes {
			return string(header.Value)
		}
	}
	return ""
}

// KeepAwaited gives a forwarded record the token of the record that it was made from, if that has one.
func KeepAwaited(forwarded, original *kgo.Record) {
	if token := AwaitedAs(original); token != "" {
		forwarded.Headers = append(forwarded.Headers, kgo.RecordHeader{Key: headerWait, Value: []byte(token)})
	}
}

// Record returns the arrival as a record of the events topic, with no topic or partition set. The
// record's stamp fixes whose event this is and when it came, so that no later edit of the
// configuration changes the event's idempotency key.
func (a *Arrival) Record(keyer *event.Keyer) *kgo.Record {
	// The key and the headers' values share one allocation, which belongs to the record.
	const usualBytes = 160
	shared := make([]byte, 0, usualBytes)
	keep := func(text string) []byte {
		start := len(shared)
		shared = append(shared, text...)
		return slices.Clip(shared[start:])
	}
	record := &kgo.Record{Key: keep(a.RouteKey()), Value: a.Body, Headers: make([]kgo.RecordHeader, 0, 4)}
	if a.CallSID == "" {
		// All the copies of a body that names no call still go to one partition.
		record.Key = keep(a.Key(keyer).String())
	}
	add := func(name, value string) {
		if value != "" {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: keep(value)})
		}
	}
	add(headerProvider, a.Source.Provider)
	add(headerReceivedAt, strconv.FormatInt(a.ReceivedAt.UnixMilli(), 10))
	if a.Source.isNamed {
		add(headerSource, a.Source.Name)
	}
	if a.Scope.Tenant != "" {
		add(headerScope, a.Scope.String())
	}
	add(headerLabels, string(a.labels))
	add(headerCopyID, a.copyID)
	if a.Event != nil {
		add(headerHidden, a.Event.Hidden)
	}
	if a.Event != nil && a.Event.UnmaskedKey != (event.Key{}) {
		add(headerKey, a.Event.UnmaskedKey.String())
	}
	if a.isFormerSubjectChecked {
		add(headerChecked, "former subject")
	}
	add(headerVia, string(a.Via))
	if a.IsTooOld {
		MarkTooOld(record)
	}
	if a.Claim != nil {
		add(headerClaim, string(a.Claim.header(keyer, a, a.CallSID)))
	}
	return record
}

// stamp has the values of a record's headers. A header that the record lacks is nil.
type stamp struct {
	source     []byte
	provider   []byte
	scope      []byte
	receivedAt []byte
	labels     []byte
	copyID     []byte
	hidden     []byte
	key        []byte
	claim      []byte
	checked    []byte
	notice     []byte
	via        []byte
	tooOld     []byte
	// attributes are those of a CloudEvent in binary mode, from a plain producer.
	attributes []cloudevents.Attribute
}

func stampOf(record *kgo.Record) stamp {
	var s stamp
	for _, header := range record.Headers {
		switch header.Key {
		case headerSource:
			s.source = bytes.TrimSpace(header.Value)
		case headerProvider:
			s.provider = header.Value
		case headerScope:
			s.scope = header.Value
		case headerReceivedAt:
			s.receivedAt = header.Value
		case headerLabels:
			s.labels = header.Value
		case headerCopyID:
			s.copyID = truncate(header.Value, maxIDBytes)
		case headerHidden:
			s.hidden = truncate(header.Value, maxIDBytes)
		case headerKey:
			s.key = header.Value
		case headerClaim:
			s.claim = header.Value
		case headerChecked:
			s.checked = header.Value
		case headerVia:
			s.via = header.Value
		case headerTooOld:
			s.tooOld = header.Value
		case headerNotice:
			s.notice = header.Value
		default:
			if name, ok := strings.CutPrefix(header.Key, cloudevents.KafkaPrefix); ok {
				s.attributes = append(s.attributes, cloudevents.Attribute{Name: name, Value: string(header.Value)})
			}
		}
	}
	return s
}

func truncate(value []byte, maxBytes int) []byte { return value[:min(len(value), maxBytes)] }

var errUnknownSource = errors.New(
	"the header " + headerSource + " names a source that is not in the configuration; add it, then rewind")

// Read decodes a record of the events topic, whoever produced it. If the record is a plain
// producer's batch, the arrival is an ignored one, and parts has the batch's events, which the
// caller must forward to their own partitions.
func (set *Set) Read(keyer *event.Keyer, record *kgo.Record) (a Arrival, parts []Arrival) {
	stamp := stampOf(record)
	receivedAt := kafka.LogTime(record)
	const millisBits = 47 // reaches the year 6429, so the time can be written as RFC 3339
	if millis, err := strconv.ParseUint(string(stamp.receivedAt), 10, millisBits); err == nil {
		receivedAt = time.UnixMilli(int64(millis)).UTC()
	}
	if stamp.notice != nil {
		return set.readNotice(&stamp, receivedAt), nil
	}
	src := set.sourceOf(&stamp)
	if src == nil {
		return set.readOfUnknownSource(record, receivedAt), nil
	}
	if stamp.provider == nil {
		origin := &Origin{ReceivedAt: receivedAt, NewID: func() string { return positionOf(record) }, Attributes: stamp.attributes}
		return set.readPlain(keyer, src, record, origin)
	}

	// A stamped record has one event, and its body is already redacted.
	a = src.decode(record.Value, receivedAt)
	a.applyStamp(&stamp)
	needsRealSource := src.isStandIn && a.dependsOnSettings() // before identify, which hides a lack of identity
	a.identify(func() string { return cmp.Or(string(stamp.copyID), positionOf(record)) })
	if stamp.claim != nil {
		a.readClaim(keyer, stamp.claim, string(record.Key))
	} else if needsRealSource {
		a.Refuse(errUnknownSource)
	}
	a.maskCredentials(keyer) // a gateway of an earlier release has left them in
	return a, nil
}

// positionOf returns a record's place in the log, which identifies an event that nothing else does.
func positionOf(record *kgo.Record) string {
	return fmt.Sprintf("%d:%d", record.Partition, record.Offset)
}

// readOfUnknownSource returns the arrival for a record that no source can decode. Only the
// credentials that any sender may have can be masked in it.
func (set *Set) readOfUnknownSource(record *kgo.Record, receivedAt time.Time) Arrival {
	a := Arrival{Source: &Source{Name: Unknown}, ReceivedAt: receivedAt, Body: record.Value, Err: errUnknownSource}
	body, _ := set.unzipped(record.Value) // a body that can't be unzipped is searched as it is
	body = toUTF8(body, "")
	if masked := set.fallback.withoutCredentials(body); !bytes.Equal(masked, body) {
		a.Body = masked
		a.Masked = true
	}
	return a
}

// unzipped returns a plain producer's value, unzipped if it is zipped. With an error it returns the value as it is.
func (set *Set) unzipped(value []byte) ([]byte, error) {
	if !IsGzip(value) {
		return value, nil
	}
	var body bytes.Buffer
	if err := Unzip(&body, value, set.maxBody); err != nil {
		return value, err
	}
	return body.Bytes(), nil
}

// sourceOf returns the source that decodes a record. It returns nil if the record's source is not
// configured and nothing can stand in for it.
func (set *Set) sourceOf(stamp *stamp) *Source {
	if len(stamp.source) == 0 && stamp.provider == nil {
		return set.fallback
	}
	if named := set.byName[string(stamp.source)]; named != nil {
		return named
	}
	if len(stamp.source) == 0 && !set.fallback.isNamed && string(stamp.provider) == set.fallback.Provider {
		return set.fallback // a plain record that a processor has forwarded
	}
	// The source was renamed, or a gateway has learnt of it before this process. A stand-in has no
	// settings to find a scope with, so it can only read a record whose scope is stamped.
	if stamp.scope == nil {
		return nil
	}
	return set.standIns[string(stamp.provider)]
}

// dependsOnSettings reports whether the real source might read the body differently from the
// stand-in that has decoded it. That holds for any ignored body, which the real source's settings,
// such as `types`, might map to an event.
func (a *Arrival) dependsOnSettings() bool {
	if a.Ignored() {
		return true
	}
	depends := a.Source.Descriptor.DependsOnSettings
	return depends != nil && depends(a.Event)
}

// applyStamp gives a decoded arrival what was settled when its record was stamped.
func (a *Arrival) applyStamp(stamp *stamp) {
	a.isFormerSubjectChecked = stamp.checked != nil
	a.IsTooOld = stamp.tooOld != nil
	if via := event.Via(stamp.via); via.Describe() != "" {
		a.Via = via
	}
	if a.Event != nil {
		a.Event.Hidden = string(stamp.hidden)
		key, _ := hex.DecodeString(string(stamp.key)) // only a forged header is not hexadecimal
		copy(a.Event.UnmaskedKey[:], key)
	}
	if stamp.scope == nil {
		// The gateway found no scope. With mended settings, a rewind may find one yet.
		a.findScope(a.Body, "")
		return
	}
	scope, err := a.Source.parseScope(stamp.scope)
	if err != nil {
		a.Scope = event.Scope{}
		a.Refuse(fmt.Errorf("the header %s is wrong: %w", headerScope, err))
		return
	}
	labels, err := parseLabels(stamp.labels)
	if err != nil {
		a.Scope = scope
		a.Refuse(fmt.Errorf("the header %s is wrong: %w", headerLabels, err))
		return
	}
	a.setScope(scope, labels)
}

// stampedScope is a scope together with its text in a stamp.
type stampedScope struct {
	text  string
	scope event.Scope
}

// parseScope reads a stamp's scope. That is usually the scope of the record before, whose strings are shared.
func (s *Source) parseScope(header []byte) (event.Scope, error) {
	if last := s.lastScope.Load(); last != nil && last.text == string(header) {
		return last.scope, nil
	}
	text := string(header)
	scope, err := event.ParseScope(text)
	if err == nil {
		s.lastScope.Store(&stampedScope{text: text, scope: scope})
	}
	return scope, err
}

func parseLabels(header []byte) ([]byte, error) {
	if header == nil {
		return nil, nil
	}
	labels, err := provider.ParseObject(truncate(header, maxLabelBytes))
	return []byte(labels.Raw), err
}

// readPlain reads a record that no gateway has seen, and so does the gateway's work on it: it
// unzips, splits and redacts the body. Its results are those of [Set.Read].
func (set *Set) readPlain(keyer *event.Keyer, src *Source, record *kgo.Record, origin *Origin) (Arrival, []Arrival) {
	body, err := set.unzipped(record.Value)
	if err != nil {
		return src.withoutEvent(body, origin, err), nil
	}
	parts, isBatch, err := src.prepare(keyer, body, origin)
	if err != nil {
		return src.withoutEvent(body, origin, err), nil
	}
	if isBatch {
		return src.withoutEvent(body, origin, provider.ErrIgnored), parts
	}
	a := parts[0]
	// A CloudEvent may have any key, because the CloudEvents libraries set none unless told to.
	if a.Event == nil || cloudevents.IsCloudEvent(a.Body) {
		return a, nil
	}
	// A producer may still key an event by its former subject.
	if err := checkKey(record.Key, a.CallSID); err != nil && checkKey(record.Key, a.RouteKey()) != nil {
		a.Refuse(err)
	}
	return a, nil
}

// withoutEvent returns the arrival for a whole body that is not one event.
func (s *Source) withoutEvent(body []byte, origin *Origin, err error) Arrival {
	redacted := s.withoutCredentials(s.redact(body))
	return Arrival{Source: s, ReceivedAt: origin.ReceivedAt, Body: redacted, Masked: !bytes.Equal(redacted, body), Err: err}
}

// checkKey demands that a plain record's key is its call's id. It accepts the quotes that a JSON
// serialiser puts around a key.
func checkKey(key []byte, callSID string) error {
	if len(key) == 0 {
		return errors.New("the record has no key; produce it with its call_sid as the key")
	}
	key = bytes.TrimSpace(key)
	if string(key) != callSID && string(key) != `"`+callSID+`"` {
		return errors.New("the record's key is not its call_sid; produce it with its call_sid as the key")
	}
	return nil
}
