// Command recurse calls descend 300 times, growing its stack as it goes.
package main

//go:noinline
func descend(depth int) byte {
	var frame [1024]byte
	frame[depth] = 1
	if depth > 1 {
		frame[0] = descend(depth - 1)
	}
	return frame[depth/2]
}

func main() { descend(300) }
