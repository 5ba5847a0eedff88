package logdir

// InBlocks returns what a file of that size, or with zero a directory, is taken to need on disk.
func InBlocks(bytes int64) int64 {
	const block = 4 << 10
	return max((bytes+block-1)/block, 1) * block
}
