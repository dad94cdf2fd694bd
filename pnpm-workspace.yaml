packages:
  - packages/*
  - adapters/*
  - examples/*
  # It is installed on its own, from the packed package.
  - "!examples/nestjs"
  - integration-tests
  - benchmarks

# Makes any script work as the first command in a fresh clone.
verifyDepsBeforeRun: install

ignoredBuiltDependencies:
  - cpu-features
  - esbuild
  - protobufjs
  - ssh2
