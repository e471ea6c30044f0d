// Produce writes one call's end to the events topic, three times, as a sender that retries would.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type event struct {
	CallSID  string `json:"call_sid"`
	Type     string `json:"type"`
	Sequence int    `json:"sequence"`
	Data     end    `json:"data"`
}

type end struct {
	Outcome string `json:"outcome"`
	Seconds int    `json:"duration_seconds"`
}

func main() {
	brokers := flag.String("brokers", "127.0.0.1:9092", "with commas between")
	name := flag.String("name", "ringonce", "the installation's")
	callSID := flag.String("call", "CA1", "the call's id")
	seconds := flag.Int("seconds", 42, "how long it lasted")
	flag.Parse()
	if err := produce(*brokers, *name, event{CallSID: *callSID, Type: "call.ended", Data: end{"completed", *seconds}}); err != nil {
		log.Fatal(err)
	}
}

func produce(brokers, name string, e event) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.DefaultProduceTopic(name+".events"), kgo.RecordDeliveryTimeout(30*time.Second))
	if err != nil {
		return err
	}
	defer client.Close()
	value, err := json.Marshal(e)
	for i := 0; i < 3 && err == nil; i++ {
		err = client.ProduceSync(context.Background(), &kgo.Record{Key: []byte(e.CallSID), Value: value}).FirstErr()
	}
	return err
}
