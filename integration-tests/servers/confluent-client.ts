import { copyFile, cp, mkdir, readFile, rename, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { cached, condaPackages, program, run } from './native/install.ts';

/** The newest on conda-forge. The client's own binary has a later one. */
const librdkafka = 'librdkafka=2.14.1';
const BINARY = 'build/Release/confluent-kafka-javascript.node';

const manifestPath = createRequire(import.meta.url).resolve('@confluentinc/kafka-javascript/package.json');
const installed = dirname(manifestPath);
/** Lets a copy of the package find its dependencies, which pnpm keeps beside it. */
const NODE_PATH = join(installed, '../..');

function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}

function load(directory: string): Promise<void> {
  return run({ file: process.execPath, args: ['librdkafka.js'], env: { NODE_PATH } }, directory);
}

/** What the package's install script does, short of compiling librdkafka. */
async function download(directory: string): Promise<void> {
  const installer = createRequire(manifestPath).resolve('@mapbox/node-pre-gyp/bin/node-pre-gyp');
  await run({ file: process.execPath, args: [installer, 'install'] }, directory);
  await load(directory);
}

async function build(directory: string): Promise<void> {
  const remedy = "Confluent's prebuilt binary could not be downloaded, and building it needs g++, make and python3.";
  for (const tool of ['g++', 'make', 'python3']) program(tool, remedy);
  const prefix = dirname(await condaPackages([librdkafka]));
  const node = dirname(dirname(process.execPath));
  const env = {
    NODE_PATH,
    BUILD_LIBRDKAFKA: '0',
    // The binding only passes calls on, so it is not worth the time that optimising takes.
    // conda-forge's Node keeps libuv's headers beside its own folder of them.
    CXXFLAGS: `-O0 -w -I${prefix}/include/librdkafka -I${node}/include`,
    LDFLAGS: `-L${prefix}/lib -Wl,-rpath,${prefix}/lib`,
    // Node's own headers, which node-gyp would otherwise download.
    npm_config_nodedir: node,
  };
  // npm brings node-gyp to the commands that it runs.
  await run({ file: program('npm', remedy), args: ['exec', '--call', 'node-gyp rebuild --jobs 2'], env }, directory);
}

/** Gives `@confluentinc/kafka-javascript` its native binary: Confluent's own where that downloads, or else one built here. */
export async function installConfluentClient(): Promise<void> {
  if (await succeeds(load(installed))) return;
  const { version } = JSON.parse(await readFile(manifestPath, 'utf8'));
  const source = await cached(`confluent-${version}-node-abi-${process.versions.modules}`, async (directory) => {
    await cp(installed, directory, { recursive: true });
    if (process.env.QUITTANCE_BUILD_CONFLUENT || !(await succeeds(download(directory)))) await build(directory);
    await rm(join(directory, 'deps'), { recursive: true });
  });
  await copyBinary(source, installed);
  await load(installed);
}

/** Gives the same binary to another copy of the package, which was installed without its scripts. */
export async function shareConfluentBinary(directory: string): Promise<void> {
  await installConfluentClient();
  await copyBinary(installed, directory);
}

/** Another process may be loading it, so it appears whole. */
async function copyBinary(from: string, to: string): Promise<void> {
  const target = join(to, BINARY);
  await mkdir(dirname(target), { recursive: true });
  await copyFile(join(from, BINARY), `${target}.${process.pid}`);
  await rename(`${target}.${process.pid}`, target);
}
