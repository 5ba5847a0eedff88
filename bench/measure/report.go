package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// missed is set by a figure beyond its target. The benchmark goes on, so that the other figures are printed too.
var missed bool

// table prints the head of a Markdown table.
func table(columns ...string) {
	fmt.Println()
	row(columns...)
	fmt.Println("|" + strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func atMost(what string, got, most float64)   { target(what, got, "at most", most, got <= most) }
func atLeast(what string, got, least float64) { target(what, got, "at least", least, got >= least) }

func target(what string, got float64, side string, bound float64, met bool) {
	verdict := "met"
	if !met {
		verdict, missed = "MISSED", true
	}
	fmt.Printf("- %s: %.3g, target %s %.3g: %s\n", what, got, side, bound, verdict)
}

func mib(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func median[V cmp.Ordered](values []V) V { return slices.Sorted(slices.Values(values))[len(values)/2] }
