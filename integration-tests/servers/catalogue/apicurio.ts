import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, loopback, type ServerDefinition, type Site } from '../definition.ts';
import { cached, program, run } from '../native/install.ts';

const version = '2.3.1.Final';
const release = `apicurio-registry-app-${version}`;
const quickStart = ['-Xmx256m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];

function install(): Promise<string> {
  return cached(release, async (directory) => {
    const file = program('mvn', "It is needed to get Apicurio from Maven Central. Install Debian's maven package.");
    const artifact = `io.apicurio:apicurio-registry-app:${version}:tar.gz:all`;
    await mkdir(directory);
    await run(
      { file, args: ['-B', '-q', 'dependency:copy', `-Dartifact=${artifact}`, '-DoutputDirectory=.'] },
      directory,
    );
    await run({ file: 'tar', args: ['xzf', `${release}-all.tar.gz`] }, directory);
  });
}

/** A schema registry that keeps its schemas in memory, so a restart forgets them. Its URL is that of Confluent's API. */
export default {
  install,
  async command({ ports: [port] }: Site): Promise<Command> {
    const file = program('java', "Apicurio needs Java 17 or later, such as Debian's default-jre-headless package.");
    const settings = [
      `quarkus.http.host=${loopback}`,
      `quarkus.http.port=${port}`,
      // It must call nobody: no error reports, and no identity provider.
      'registry.enable.sentry=false',
      'quarkus.oidc.tenant-enabled=false',
    ];
    const jar = join(await install(), `${release}-runner.jar`);
    return { file, args: [...quickStart, ...settings.map((setting) => `-D${setting}`), '-jar', jar] };
  },
  ready: /Listening on: http/,
  url: (port: number): string => `http://${loopback}:${port}/apis/ccompat/v6`,
} satisfies ServerDefinition;
