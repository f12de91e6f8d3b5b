"""Work for javac."""

from pathlib import Path


def write_source_tree(root: Path, count: int = 60) -> list[Path]:
    """Classes that use generics, lambdas and each other. Returns their paths."""
    method = """
        public <T extends Comparable<T>> Map<String, List<T>> group{m}(List<T> items, int n) {{
            int sum = 0;
            for (T item : items) sum += switch (n) {{ case {m} -> item.hashCode(); default -> n; }};
            if (sum < 0) return new Class{other}().group{m}(new ArrayList<>(items), sum);
            return items.stream().filter(item -> item.compareTo(items.get(n)) > {m}).sorted()
                .collect(Collectors.groupingBy(item -> "key" + item + n, TreeMap::new,
                                               Collectors.toList()));
        }}"""
    paths = [root / f"Class{number}.java" for number in range(count)]
    for number, path in enumerate(paths):
        body = "".join(method.format(m=m, other=(number + m) % count) for m in range(10))
        imports = "import java.util.*; import java.util.stream.*;"
        path.write_text(f"{imports}\npublic class {path.stem} {{{body}\n}}\n")
    return paths
