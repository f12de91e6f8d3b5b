// Scenes for split.go in which Go calls C, and C calls Go.
package main

/*
extern void calledBack(void);

static __attribute__((noinline)) int c_spin(int sum) {
    for (volatile int i = 0; i < 100000; i++)
        sum = (sum * 31 + i) & 0xffff;
    return sum;
}

static __attribute__((noinline)) int c_call_back(int sum) {
    calledBack();
    return sum + 1;
}
*/
import "C"

func init() { scenes = append(scenes, callC, callThroughC) }

func callC() { sink = int(C.c_spin(C.int(sink))) }

//go:noinline
func enterC(done chan bool) {
	sink = int(C.c_call_back(C.int(sink)))
	done <- true
}

// On a new goroutine, so that its stack moves while C's frames lie in the middle of it.
func callThroughC() {
	done := make(chan bool)
	go enterC(done)
	<-done
}

//export calledBack
func calledBack() { sink = spin(descend(100)) }
