package sample

import (
	"fmt"
	"math/rand/v2"
)

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// checkoutLine is JSON.
func checkoutLine(random *rand.Rand, inTrouble bool) string {
	level, message, status, took := "info", pick(random, "order placed", "cart priced", "payment authorised", "stock reserved"), 200, 8+random.IntN(90)
	switch chance := random.IntN(100); {
	case inTrouble && chance < 55:
		level, message, status, took = "error", "timeout waiting for a database connection", 503, 5000+random.IntN(40)
	case inTrouble && chance < 75 || chance < 4:
		level, message, took = "warn", "slow query", 900+random.IntN(2000)
	case chance > 84:
		level, message = "debug", "price cache hit"
	}
	return fmt.Sprintf(`{"level":%q,"msg":%q,"status":%d,"took_ms":%d,"user":{"id":%d,"plan":%q},"trace":"%08x"}`,
		level, message, status, took, 1+random.IntN(60), pick(random, "free", "free", "plus"), random.Uint32())
}

// storefrontLine has colours.
func storefrontLine(random *rand.Rand, inTrouble bool) string {
	const format = "\x1b[%dm%s\x1b[0m %s \x1b[1m%s\x1b[0m \x1b[%[1]dm%[5]d\x1b[0m \x1b[2m%dms\x1b[0m%s"
	const red, green, yellow = 31, 32, 33
	path := pick(random, "/", "/cart", "/search?q=kettle", "/healthz", fmt.Sprint("/products/", 100+random.IntN(900)))
	switch chance := random.IntN(100); {
	case inTrouble && chance < 25:
		return fmt.Sprintf(format, red, "ERROR", "POST", "/checkout", 504, 5000+random.IntN(90), " upstream timeout, connection reset by peer")
	case chance > 96:
		return fmt.Sprintf(format, yellow, "WARN", "GET", path, 429, 1+random.IntN(4), " rate limit reached")
	}
	return fmt.Sprintf(format, green, "INFO", "GET", path, 200, 2+random.IntN(60), "")
}

// databaseLine is plain text.
func databaseLine(random *rand.Rand, inTrouble bool) string {
	if inTrouble {
		return "FATAL:  sorry, too many clients already"
	}
	return fmt.Sprintf("LOG:  checkpoint complete: wrote %d buffers; sync=0.0%02d s", 20+random.IntN(900), random.IntN(100))
}

// invoiceLine is logfmt.
func invoiceLine(random *rand.Rand, inTrouble bool) string {
	if inTrouble {
		return fmt.Sprintf(`level=error msg="cannot load order" order=%d err="dial tcp 10.96.4.12:5432: i/o timeout"`, 70000+random.IntN(9000))
	}
	return fmt.Sprintf(`level=info msg="invoice sent" order=%d total=%d.%02d`, 70000+random.IntN(9000), 5+random.IntN(300), random.IntN(100))
}
