package stream

// ReplayingIn reports whether a changelog record says that a replay is under way in its partition. found
// is false for every record but a partition's position.
func ReplayingIn(key, value []byte) (isReplaying, found bool, err error) {
	if string(key) != positionKey {
		return false, false, nil
	}
	p, err := decodePosition(value)
	return p.replay.IsUnderWay(), true, err
}
