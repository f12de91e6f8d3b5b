// Nearly all of its time is on the line marked HOT. Dart gives arithmetic no line, so that line has
// the loop's own tests too.

@pragma('vm:never-inline')
int work(int rounds, int x, int m) {
  for (var round = 0; round < rounds; round++) {
    x ^= round;
    for (var i = 0; i < 2000; i++) x = (x * 31 + i) & m; // HOT
  }
  return x;
}

void main(List<String> arguments) {
  var result = 1;
  for (var i = 0; i < 3000; i++) {
    result = work(64, result, 0xfffff + arguments.length);
  }
}
