// split.dart SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in burn50, burn30 and
// burn20, then a twentieth as long in each of the scenes that `main` lists.
import 'dart:ffi';
import 'dart:math';

const roundSeconds = 0.1037; // many sampling periods long, and no multiple of one
const steps = 100000;
const clocksPerSecond = 1e6;

final clock = DynamicLibrary.process().lookupFunction<Long Function(), int Function()>('clock');
Object? sink;

double cpuSeconds() => clock() / clocksPerSecond;

@pragma('vm:never-inline')
int burn50(double end) {
  var sum = 0;
  while (cpuSeconds() < end) {
    for (var i = 0; i < steps; i++) sum = (sum * 31 + i) & 0xffff;
  }
  return sum;
}

@pragma('vm:never-inline')
int burn30(double end) {
  var sum = 0;
  while (cpuSeconds() < end) {
    for (var i = 0; i < steps; i++) sum = (sum * 33 + i) & 0xffff;
  }
  return sum;
}

@pragma('vm:never-inline')
int burn20(double end) {
  var sum = 0;
  while (cpuSeconds() < end) {
    for (var i = 0; i < steps; i++) sum = (sum * 37 + i) & 0xffff;
  }
  return sum;
}

@pragma('vm:never-inline')
void runRounds(double seconds) {
  final rounds = (seconds / roundSeconds).ceil();
  final round = seconds / rounds;
  for (var i = 0; i < rounds; i++) {
    sink = burn50(cpuSeconds() + round * 0.5);
    sink = burn30(cpuSeconds() + round * 0.3);
    sink = burn20(cpuSeconds() + round * 0.2);
  }
}

class Scenes {
  final pattern = RegExp(r'(a|b)+ c$');
  final text = 'ab' * 200;

  @pragma('vm:never-inline')
  void match() => sink = pattern.hasMatch(text);

  @pragma('vm:never-inline')
  void allocate() => sink = List.generate(20000, (i) => [i]);

  @pragma('vm:never-inline')
  int mix(int value) => (value * 31 + 7) * (value + 3) & 0xffff;

  @pragma('vm:never-inline')
  void callLeaf() {
    var sum = 0;
    for (var i = 0; i < steps; i++) sum = mix(sum);
    sink = sum;
  }

  @pragma('vm:never-inline')
  void callC() {
    var sum = 0.0;
    for (var i = 0; i < steps; i++) sum += sin(i * 0.1);
    if (sum > steps) print(sum); // never, but the compiler drops what only goes to the sink
  }
}

void main(List<String> arguments) {
  final seconds = double.parse(arguments[0]);
  final scenes = Scenes();

  runRounds(seconds);
  for (final scene in [scenes.match, scenes.allocate, scenes.callLeaf, scenes.callC]) {
    for (final end = cpuSeconds() + seconds / 20; cpuSeconds() < end;) scene();
  }
}
