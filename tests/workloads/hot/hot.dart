// Nearly all of its time is on the line marked HOT.

int scramble(int x, int m) {
  return x * 31 % m * 37 % m * 41 % m * 43 % m; // HOT
}

@pragma('vm:never-inline')
int work(int rounds, int x, int m) {
  for (var round = 0; round < rounds; round++) {
    x ^= round;
    for (var i = 0; i < 200; i++) {
      x = scramble(x + 1, m);
    }
  }
  return x;
}

void main(List<String> arguments) {
  var result = 1;
  for (var i = 0; i < 3000; i++) {
    result = work(64, result, 1000003 + arguments.length);
  }
}
