import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, program, run } from './install.ts';

/** Resolves to a folder whose `libs` has these artifacts, each as `group:name:version`, and all that they need. */
export function installJars(folder: string, artifacts: readonly string[]): Promise<string> {
  return cached(folder, async (directory) => {
    const file = program('mvn', `It is needed to get ${folder} from Maven Central. Install Debian's maven package.`);
    const dependencies = artifacts.map((artifact) => {
      const [group, name, release] = artifact.split(':');
      return `<dependency><groupId>${group}</groupId><artifactId>${name}</artifactId><version>${release}</version></dependency>`;
    });
    await mkdir(directory);
    await writeFile(
      join(directory, 'pom.xml'),
      `<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>${folder}</artifactId>
        <version>1</version><dependencies>${dependencies.join('')}</dependencies></project>`,
    );
    await run(
      { file, args: ['-B', '-q', 'dependency:copy-dependencies', '-DoutputDirectory=libs', '-DincludeScope=runtime'] },
      directory,
    );
  });
}
