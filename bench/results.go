package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"
)

// results are one suite's.
type results struct{ figures []*figure }

// figure compares the first of its series with each other one.
type figure struct {
	name   string
	series []*series
}

// series has a value for each round.
type series struct {
	contender string
	values    []float64
}

func (r *results) add(name, contender string, value float64) {
	log.Printf("%s: %s: %s", name, contender, rounded(value))
	i := slices.IndexFunc(r.figures, func(f *figure) bool { return f.name == name })
	if i < 0 {
		i, r.figures = len(r.figures), append(r.figures, &figure{name: name})
	}
	f := r.figures[i]
	j := slices.IndexFunc(f.series, func(s *series) bool { return s.contender == contender })
	if j < 0 {
		j, f.series = len(f.series), append(f.series, &series{contender: contender})
	}
	f.series[j].values = append(f.series[j].values, value)
}

func (r *results) print(suite string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	must(fmt.Fprintf(table, "\n%s\t\tmedian\tleast to most\tfirst ÷ this, within each round\n", suite))
	for _, f := range r.figures {
		for i, s := range f.series {
			name, ratio := f.name, ""
			if i > 0 {
				name, ratio = "", ratios(f.series[0].values, s.values)
			}
			must(fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", name, s.contender, rounded(median(s.values)), spread(s.values), ratio))
		}
	}
	check(table.Flush())
}

// ratios are taken within a round, because a shared machine's speed drifts.
func ratios(first, other []float64) string {
	var each []float64
	for i := range first {
		if other[i] == 0 {
			return ""
		}
		each = append(each, first[i]/other[i])
	}
	return rounded(median(each)) + " (" + spread(each) + ")"
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func spread(values []float64) string {
	return rounded(slices.Min(values)) + " to " + rounded(slices.Max(values))
}

// rounded has three significant digits.
func rounded(value float64) string {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64) // it was just written
	return strconv.FormatFloat(short, 'f', -1, 64)
}

// p99 is in milliseconds.
func p99(times []time.Duration) float64 {
	demand(len(times) > 0, "nothing was timed")
	slices.Sort(times)
	return times[int(math.Ceil(0.99*float64(len(times))))-1].Seconds() * 1000
}
