// Bench measures ringonce against Kafka Streams and against bare programs that do only the I/O. It
// starts its own Apache Kafka on loopback.
//
// A contender is one of the programs that are compared, and runs as a process of its own. The
// contenders take turns in each round, and the run ends with an error if any contender's output is
// wrong. The function suites lists what is measured, and docs/how-it-works/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// suite is a set of figures that are measured together.
type suite struct {
	name    string
	brokers int
	run     func(*bench)
}

func suites() []suite {
	return []suite{
		{"processor", 1, (*bench).processor},
		{"latency", 1, (*bench).latency},
		{"partitions", 1, (*bench).manyPartitions},
		{"long-calls", 1, (*bench).longCalls},
		{"ledger", 1, (*bench).ledger},
		{"books", 1, (*bench).books},
		{"relay", 1, (*bench).relay},
		{"batches", 1, (*bench).batches},
		{"postgres", 1, (*bench).postgres},
		{"backlog", 1, (*bench).backlog},
		{"gateway", 1, (*bench).gateway},
		{"end-to-end", 1, (*bench).endToEnd},
		{"idle", 1, (*bench).idle},
		{"disk", 1, (*bench).disk},
		{"full-window", 1, (*bench).fullWindow},
		{"large-window", 1, (*bench).largeWindow},
		{"trouble", 3, (*bench).trouble},
	}
}

// bench is one run of the benchmark.
type bench struct {
	ctx context.Context
	// dir has all the run's files, and is deleted at the end.
	dir string

	// These come from the flags.
	rounds   int
	scale    float64
	profiles string
	tuning   []string // the properties for Kafka Streams

	*programs
	kafka     *kafka
	running   []*process // every process that was started
	addresses []string   // every address that freeAddress has returned
	results   *results   // of the current suite
	// profiled has the binaries to which the flag -profiles has added a profiler.
	profiled map[string]bool
}

// failure is an error that ends the run. check raises it as a panic and run recovers it, because no
// step of a measurement could do anything with an error but pass it on.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// demand ends the run with a message unless a condition holds.
func demand(holds bool, format string, args ...any) {
	if !holds {
		check(fmt.Errorf(format, args...))
	}
}

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case failure:
			err = raised.error
		default:
			panic(raised)
		}
	}()
	if len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "bare-") {
		runBare(ctx, os.Args[1], os.Args[2:])
		return nil
	}
	b := &bench{ctx: ctx, profiled: map[string]bool{}}
	chosen, err := b.readFlags()
	if err != nil {
		return err
	}
	b.dir = must(os.MkdirTemp("", "ringonce-bench-"))
	defer b.cleanUp()
	b.programs = b.build()
	for _, s := range chosen {
		b.needBrokers(s.brokers)
		b.results = new(results)
		s.run(b)
		b.results.print(s.name)
	}
	return nil
}

// readFlags parses the command line, and returns the suites to run.
func (b *bench) readFlags() ([]suite, error) {
	var names []string
	for _, s := range suites() {
		names = append(names, s.name)
	}
	flag.IntVar(&b.rounds, "rounds", 3, "how often each contender runs")
	flag.Float64Var(&b.scale, "scale", 1, "a factor for each workload and each wait; use less than 1 only to try the benchmark out")
	flag.StringVar(&b.profiles, "profiles", "", "a `directory` for a CPU and a heap profile of each ringonce process")
	tuning := flag.String("streams", "", "further `properties` of Kafka Streams, as NAME=VALUE with spaces between")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage, at the root of the repository: go run ./bench [flags] [%s ...]\n", strings.Join(names, "|"))
		flag.PrintDefaults()
	}
	flag.Parse()
	b.tuning = strings.Fields(*tuning)
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no suite %q; choose from %s, after any flags", name, strings.Join(names, ", "))
		}
	}
	if _, err := os.Stat(kafkaScript); err != nil {
		return nil, errors.New("run it at the root of the repository")
	}
	if b.rounds < 1 || b.scale <= 0 || b.scale > 10 {
		return nil, errors.New("-rounds must be at least 1, and -scale above 0 and at most 10")
	}
	if flag.NArg() == 0 {
		return suites(), nil
	}
	return slices.DeleteFunc(suites(), func(s suite) bool { return !slices.Contains(flag.Args(), s.name) }), nil
}

func (b *bench) cleanUp() {
	for _, p := range b.running {
		p.kill()
	}
	b.stopBrokers()
	check(os.RemoveAll(b.dir))
}

// inTurns runs each contender once. A different contender goes first in each round.
func inTurns[T any](round int, contenders []T, run func(T)) {
	for i := range contenders {
		run(contenders[(round+i)%len(contenders)])
	}
}

// scaled multiplies a count by the flag -scale. The result is at least 1.
func (b *bench) scaled(count int) int { return max(1, int(float64(count)*b.scale)) }

func (b *bench) scaledTime(d time.Duration) time.Duration { return time.Duration(b.scaled(int(d))) }
