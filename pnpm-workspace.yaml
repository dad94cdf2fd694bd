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
  # Its binary is on GitHub, and only the integration tests need it. `brokers install` gets it.
  - "@confluentinc/kafka-javascript"
  - cpu-features
  - esbuild
  - protobufjs
  - ssh2
