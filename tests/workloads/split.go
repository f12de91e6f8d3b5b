// split SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in burn50, burn30 and burn20,
// then a tenth as long in each scene. Built with split_cgo.go, it has two more scenes.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

const (
	roundSeconds   = 0.1037 // many sampling periods long, and no multiple of one
	steps          = 100000
	processCPUTime = 2
)

var (
	sink   int
	scenes = []func(){growStack, walkStack, readClock, takeSignals}
)

func cpuSeconds() float64 {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, processCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return float64(now.Nano()) / 1e9
}

// It has no frame, so a walk by frame pointer would miss its caller.
//
//go:noinline
func spin(sum int) int {
	for i := 0; i < steps; i++ {
		sum = (sum*31 + i) & 0xffff
	}
	return sum
}

func burn(seconds float64) {
	for end := cpuSeconds() + seconds; cpuSeconds() < end; {
		sink = spin(sink)
	}
}

//go:noinline
func burn50(round float64) { burn(round * 0.5) }

//go:noinline
func burn30(round float64) { burn(round * 0.3) }

//go:noinline
func burn20(round float64) { burn(round * 0.2) }

func runRounds(seconds float64, done chan bool) {
	rounds := int(seconds/roundSeconds) + 1
	for i := 0; i < rounds; i++ {
		burn50(seconds / float64(rounds))
		burn30(seconds / float64(rounds))
		burn20(seconds / float64(rounds))
	}
	done <- true
}

//go:noinline
func descend(depth int) int {
	var room [128]int
	if depth > 0 {
		room[depth%len(room)] = descend(depth - 1)
	}
	return room[sink%len(room)]
}

// A new goroutine's stack is small, and morestack has it copied to larger ones.
func growStack() {
	done := make(chan int)
	go func() { done <- descend(100) }()
	<-done
}

// Callers does its work through systemstack.
func walkStack() {
	var callers [8]uintptr
	for i := 0; i < 1000; i++ {
		sink += runtime.Callers(0, callers[:])
	}
}

// The runtime calls the vDSO on the thread's own stack.
func readClock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond() & 1
	}
}

func takeSignals() {
	runtime.LockOSThread()
	process, thread := syscall.Getpid(), syscall.Gettid()
	for i := 0; i < 100; i++ {
		syscall.Tgkill(process, thread, syscall.SIGWINCH)
	}
	runtime.UnlockOSThread()
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	done := make(chan bool)

	go runRounds(seconds, done)
	<-done
	for _, scene := range scenes {
		for end := cpuSeconds() + seconds/10; cpuSeconds() < end; {
			scene()
		}
	}
}
