name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      # The tests need Debian 12, and the runner's own kernel, cgroups and process ids.
      - name: Run tools/test in Debian 12
        run: >-
          docker run --rm --privileged --pid=host --cgroupns=host
          --volume "$PWD:/checkout:ro" --volume "$MAMBA_EXE:/usr/local/bin/micromamba:ro"
          debian:12 sh -c 'cp -r /checkout /jitprof && /jitprof/.ci/run'
