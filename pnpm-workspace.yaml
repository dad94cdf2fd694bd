packages:
  - packages/*
  - adapters/*
  - examples/*
  - integration-tests
  - benchmarks

# Makes any script work as the first command in a fresh clone.
verifyDepsBeforeRun: install

ignoredBuiltDependencies:
  - cpu-features
  - esbuild
  - protobufjs
  - ssh2
