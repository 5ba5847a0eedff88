package main

var agentBenchmarks = []benchmark{}
