package main

var agentBenchmarks = []benchmark{
	{name: "rotation", run: benchRotation},
	{name: "restart", run: benchRestart},
	{name: "follow", run: benchFollow},
	{name: "read", run: benchRead},
	{name: "node", run: benchNode},
	{name: "scale", run: benchScale},
	{name: "soak", run: benchSoak, onRequest: true},
}
