package config

import "time"

// Operations are the tools that callers may have run once, and who may call them.
type Operations struct {
	Clients []OperationClient `yaml:"clients"`
	Kinds   map[string]Kind   `yaml:"kinds"`
	// KeepResults is how long a tool's answer is replayed. Its state and id last for the window.
	KeepResults time.Duration `yaml:"keep_results"`
	// MaxSize limits an operation's arguments, and its result.
	MaxSize Bytes `yaml:"max_size"`
}

// OperationClient is a token, and what it may do for which tenant.
type OperationClient struct {
	Tenant string   `yaml:"tenant"`
	Token  string   `yaml:"token"`
	Kinds  []string `yaml:"kinds"`
}

// Kind is one tool. It has a destination's keys, but for Types and When.
type Kind struct {
	Destination
	Description string `yaml:"description"`
	Schema      Schema `yaml:"schema"`
	// ReadOnly says that it changes nothing, so it needs no key and nothing is stored.
	ReadOnly     bool     `yaml:"read_only"`
	CancelURL    Template `yaml:"cancel_url"`
	CancelMethod string   `yaml:"cancel_method"`
}

// Schema is a JSON Schema, as JSON.
type Schema string

func (k *Kind) setDefaults() {
	k.Destination.setDefaults()
	// Someone is waiting, and must not be booked hours after they have hung up.
	k.Retry = Retry{Initial: 200 * time.Millisecond, Max: 30 * time.Second, Attempts: 12, MaxAge: 5 * time.Minute}
	k.Types, k.CancelMethod = nil, "POST"
}
