package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// runBare is the work of a contender that does only what can't be left out.
func runBare(ctx context.Context, which string, args []string) {
	switch which {
	case "bare-loop":
		bareLoop(ctx, args[0], args[1], args[2], args[3])
	case "bare-handler":
		bareHandler(ctx, args[0], args[1], args[2])
	case "bare-client":
		bareClient(ctx, args[0], args[1], args[2], must(strconv.Atoi(args[3])))
	default:
		demand(false, "there is no %s", which)
	}
}

// effectHead is as long as what an effect has besides its callback's fields.
var effectHead = []byte(`{"specversion":"1.0","id":"fx_","source":"/ringonce/default/twilio/` + account + `/live","type":"call.answered","subject":"",` +
	`"time":"2026-03-02T10:06:10Z","sequence":"0000000003","datacontenttype":"application/json","data":{"call_sid":"","direction":"inbound","from":"","to":"","provider":` +
	strings.Repeat(`"":"",`, 30))

// bareLoop copies each record in transactions, made as large as an effect.
func bareLoop(ctx context.Context, seeds, group, from, to string) {
	session := must(kgo.NewGroupTransactSession(kgo.SeedBrokers(strings.Split(seeds, ",")...), kgo.TransactionalID(group), kgo.ConsumerGroup(group), kgo.ConsumeTopics(from),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxPartitionBytes(256<<10), kgo.MaxBufferedRecords(1<<20)))
	defer session.Close()
	for {
		fetches := session.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		check(errors.Join(fetches.Err(), session.Begin()))
		produced := kgo.AbortingFirstErrPromise(session.Client())
		fetches.EachRecord(func(r *kgo.Record) {
			value := append(append(make([]byte, 0, len(effectHead)+len(r.Value)), effectHead...), r.Value...)
			session.Produce(context.Background(), &kgo.Record{Topic: to, Key: r.Key, Value: value}, produced.Promise())
		})
		check(session.Client().Flush(context.Background()))
		check(produced.Err())
		must(session.End(context.Background(), kgo.TryCommit))
	}
}

// bareHandler produces each body, and answers once Kafka has it. It checks no signature.
func bareHandler(ctx context.Context, seeds, address, topic string) {
	client := newClient(seeds, kgo.ProducerLinger(0))
	defer client.Close()
	server := &http.Server{Addr: address, ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			return
		}
		body := make([]byte, r.ContentLength)
		_, err := io.ReadFull(r.Body, body)
		_, callSID, _ := bytes.Cut(body, []byte("&CallSid="))
		callSID, _, _ = bytes.Cut(callSID, []byte("&"))
		if err != nil || client.ProduceSync(context.Background(), &kgo.Record{Topic: topic, Key: callSID, Value: body}).FirstErr() != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	})}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); ctx.Err() == nil {
		check(err)
	}
}

// bareClient reads all of a topic first, and then posts it, with each call's effects on one worker.
func bareClient(ctx context.Context, seeds, topic, url string, workers int) {
	b := &bench{ctx: ctx, kafka: &kafka{seeds: seeds}}
	b.kafka.admin = kadm.NewClient(newClient(seeds))
	shares := make([][][]byte, workers)
	b.readAll(topic, func(r *kgo.Record) {
		worker := callOf(r.Key) % workers
		shares[worker] = append(shares[worker], r.Value)
	})
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workers}}
	var posting sync.WaitGroup
	for _, share := range shares {
		posting.Go(func() {
			for _, effect := range share {
				response := must(client.Post(url, "application/cloudevents+json", bytes.NewReader(effect))) //nolint:gosec,bodyclose // its own sink; closed below
				must(io.Copy(io.Discard, response.Body))
				check(response.Body.Close())
			}
		})
	}
	posting.Wait()
	<-ctx.Done()
}
