// Nearly all of its time is on the line marked HOT. Dart gives arithmetic no line, so that line is
// little but the loop's own tests: a slow instruction would draw the samples away from them.

@pragma('vm:never-inline')
int work(int rounds, int x, int m) {
  for (var round = 0; round < rounds; round++) {
    x = (x * 31 + round) & m;
    for (var i = 0; i < 6000; i++) x ^= i; // HOT
  }
  return x;
}

void main(List<String> arguments) {
  var result = 1;
  for (var i = 0; i < 3000; i++) {
    result = work(64, result, 0xfffff + arguments.length);
  }
}
