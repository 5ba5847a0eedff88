package main

var expiryBenchmarks = []benchmark{}
