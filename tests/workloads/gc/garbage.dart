/// Makes garbage, some of which lives long enough to fill the old space.
final List<Object?> kept = List.filled(400000, null);

@pragma('vm:never-inline')
void churn(int count) {
  for (int i = 0; i < count; i++) {
    kept[i % kept.length] = List<int>.filled(8, i);
  }
}

void main() => churn(2000000);
