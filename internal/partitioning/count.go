package partitioning

// MaxCount is the most partitions that an installation can have.
const MaxCount = 4096

// MultipleFrom returns the smallest multiple of count that is not below least.
func MultipleFrom(count, least int32) int32 { return (least + count - 1) / count * count }
