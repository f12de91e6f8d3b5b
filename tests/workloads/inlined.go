// Spends its time on one line of mix, which is inlined into host. It imports nothing, so that it
// builds fast.
package main

var sink, divisor uint32 = 1, 3

func mix(sum, step uint32) uint32 {
	return (sum*31 + step) / divisor / divisor / divisor / divisor // HOT
}

//go:noinline
func host() {
	sum := sink
	for step := uint32(0); step < 15000000; step++ {
		sum = mix(sum, step)
	}
	sink = sum
}

func main() {
	host()
}
