package main

var controllerBenchmarks = []benchmark{}
