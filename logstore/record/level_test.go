package record

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestLevelsAreReadAsLoggersWriteThem(t *testing.T) {
	for line, want := range map[string]Level{
		// zap
		`{"level":"warn","ts":1767366245.1,"caller":"a/b.go:12","msg":"error budget"}`: Warn,
		`{"level":"dpanic","ts":1767366245.1,"msg":"x"}`:                               Error,
		"2026-01-02T15:04:05.000Z\tERROR\tmain.go:12\tfailed\t{\"level\": \"debug\"}":  Error,
		"1.767366245e+09\tinfo\tmain.go:12\tERROR is no level here":                    Info,
		"2026-01-02T15:04:05.000Z\t\x1b[35mDEBUG\x1b[0m\tmain.go:12\tstarted":          Debug,
		// slog
		`{"time":"2026-01-02T15:04:05Z","level":"WARN+2","msg":"x"}`: Warn,
		`time=2026-01-02T15:04:05.000Z level=ERROR msg="level=info"`: Error,
		`2026/01/02 15:04:05 INFO set level=debug`:                   Info,
		// logrus
		`time="2026-01-02T15:04:05Z" level=warning msg="ERROR"`:            Warn,
		`{"level":"panic","msg":"x","time":"2026-01-02T15:04:05Z"}`:        Fatal,
		"\x1b[31mERRO\x1b[0m[0003] it broke  \x1b[31manimal\x1b[0m=walrus": Error,
		`DEBU[2026-01-02T15:04:05Z] x`:                                     Debug,
		// klog
		`I0102 15:04:05.123456       1 main.go:12] "ERROR" level="fatal"`: Info,
		`W0102 15:04:05.123456       1 main.go:12] x`:                     Warn,
		`E0102 15:04:05.123456       1 main.go:12] x`:                     Error,
		`F0102 15:04:05.123456       1 main.go:12] x`:                     Fatal,
		// pino
		`{"level":10,"time":1767366245000,"pid":1,"hostname":"a","msg":"x"}`: Trace,
		`{"level":30,"time":1767366245000,"err":{"level":"fatal"}}`:          Info,
		`{"level":50,"time":1767366245000}`:                                  Error,
		`{"level":60,"time":1767366245000}`:                                  Fatal,
		`[15:04:05.123] WARN (1): x`:                                         Warn,
		// Python
		`WARNING:root:x`: Warn,
		`2026-01-02 15:04:05,123 - app.db - CRITICAL - x`:          Fatal,
		`[2026-01-02 15:04:05 +0000] [7] [INFO] Booting worker`:    Info,
		`{"asctime": "2026-01-02 15:04:05", "levelname": "ERROR"}`: Error,
		`{"severity": "NOTICE", "message": "x"}`:                   Info,
		// log4j
		`15:04:05.123 [http-nio-8080-exec-1] ERROR com.shop.Cart - x`:   Error,
		`2026-01-02 15:04:05,123 WARN  [main] com.shop.Cart: x`:         Warn,
		`2026-01-02T15:04:05.123Z  INFO 1 --- [main] c.s.Cart : x`:      Info,
		`{"@timestamp":"2026-01-02T15:04:05Z","log.level":"FATAL"}`:     Fatal,
		`{"instant":{"epochSecond":1},"thread":"main","level":"TRACE"}`: Trace,
		// nginx
		`2026/01/02 15:04:05 [error] 29#29: *1 open() "/x" failed`:                           Error,
		`2026/01/02 15:04:05 [emerg] 1#1: bind() failed`:                                     Fatal,
		`2026/01/02 15:04:05 [notice] 1#1: start worker process 29`:                          Info,
		`10.0.0.1 - - [02/Jan/2026:15:04:05 +0000] "GET /ERROR?level=error HTTP/1.1" 500 12`: NoLevel,
		// Others
		`t=2026-01-02T15:04:05Z lvl=eror msg=x`:      Error,
		`panic: runtime error: index out of range`:   Fatal,
		`no error was found`:                         NoLevel,
		`GET /INFO took 3ms`:                         NoLevel,
		`LOG_ERROR is set`:                           NoLevel,
		`{"msg":"ERROR","battery":{"level":"info"}}`: NoLevel,
		`{"level":7}`:                                NoLevel,
		``:                                           NoLevel,
	} {
		if got := LevelOf([]byte(line)); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestFieldsOfJSONAndLogfmt(t *testing.T) {
	for line, want := range map[string]string{
		`{"user":{"id":42,"tags":["a",{"b":null}]},"a.b":"x\n\u8d85\ud83d\ude00","ok":true}`: "[{user.id 42} {user.tags a} {user.tags.b null} {a.b x\n超😀} {ok true}]",
		` { "a" : 1, "b": {}, "c": "cut`:                               "[{a 1}]",
		`a=1 b="x \"y\" z=2" c= d=/p?q=1`:                              `[{a 1} {b x "y" z=2} {c } {d /p?q=1}]`,
		`I0102 15:04:05.1 1 a.go:1] "Pod x=1 is up" pod="a/b" tries=3`: "[{pod a/b} {tries 3}]",
		"\x1b[36mINFO\x1b[0m[0000] hi \x1b[36mn\x1b[0m=7":              "[{n 7}]",
		"2026\tINFO\tserved\t{\"status\": 200}":                        "[{status 200}]",
		`msg="\x1b[31mred\x1b[0m \xE8\xB6\x85" dir="C:\Users"`:         `[{msg red 超} {dir C:\Users}]`,
		`plain text = nothing`:                                         "[]",
		strings.Repeat(`{"a":`, 100_000):                               "[]",
	} {
		if got := fmt.Sprint(Fields([]byte(line))); got != want {
			t.Errorf("%.80q: got %q, want %q", line, got, want)
		}
	}
}

// FuzzFields compares the fields of a valid object with the values that encoding/json finds in it.
func FuzzFields(f *testing.F) {
	f.Add(`{"a":{"b":[1,[],{"c":"x\\\"y"},[null]],"d":{}}, "e" : -1.5e3 }`)
	f.Add(`x="a\ y=1 {"a":[1,,}`)
	f.Fuzz(func(t *testing.T, line string) {
		fields := Fields([]byte(line))
		if !startsObject([]byte(line)) || !json.Valid([]byte(line)) || strings.ContainsAny(line, "\r\n") || len(line) > maxNesting*2 {
			return
		}
		values := 0
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			_, isDelimiter := token.(json.Delim)
			if isKey := strings.HasPrefix(strings.TrimSpace(line[decoder.InputOffset():]), ":"); !isDelimiter && !isKey {
				values++
			}
		}
		if len(fields) != values {
			t.Errorf("%d values give %q", values, fields)
		}
	})
}
