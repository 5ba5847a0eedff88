package main

var controllerBenchmarks = []benchmark{{name: "jobs", run: benchJobs}, {name: "objects", run: benchObjects}}
