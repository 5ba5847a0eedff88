// Package lines makes numbered, realistic log lines, and checks that each came
// through exactly once. It shares no code with sweepd, so that it can judge it.
package lines

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
)

// RecordOverhead is what the runtime adds to each line on disk.
const RecordOverhead = len("2006-01-02T15:04:05.999999999Z stdout F ")

// Generator makes lines that start with seq=N, from 1 on.
type Generator struct {
	// Count is the number of the last line made.
	Count int

	random *rand.Rand
	bodies []string
}

// NewGenerator returns a generator whose lines are the same on each run.
func NewGenerator() *Generator {
	return &Generator{random: rand.New(rand.NewPCG(3, 4)), bodies: bodies()}
}

// bodies are made once: formatting each line afresh would cost the benchmark's cores more than rotating it.
var bodies = sync.OnceValue(func() []string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	bodies := make([]string, 4096)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(` level=%s msg="request served" method=%s path=/api/v1/%s status=%s peer=10.42.%d.%d agent=%q`,
			pick("info", "info", "info", "debug", "warn"), pick("GET", "GET", "GET", "POST", "PUT"),
			pick("orders", "users", "carts", "search", "invoices", "health"), pick("200", "200", "200", "201", "404", "500"),
			random.IntN(2), random.IntN(16), pick("Mozilla/5.0 (X11; Linux x86_64)", "okhttp/4.12.0", "Go-http-client/2.0"))
	}
	return bodies
})

// Append adds the next line, with its newline.
func (g *Generator) Append(buffer []byte) []byte {
	g.Count++
	buffer = strconv.AppendInt(append(buffer, "seq="...), int64(g.Count), 10)
	buffer = append(buffer, g.bodies[g.random.IntN(len(g.bodies))]...)
	buffer = strconv.AppendInt(append(buffer, " user="...), g.random.Int64N(10000), 10)
	buffer = strconv.AppendInt(append(buffer, " took_ms="...), g.random.Int64N(300), 10)
	return append(buffer, '\n')
}
