import { join } from 'node:path';
import { type Command, loopback, type ServerDefinition, type Site } from '../definition.ts';
import { program } from '../native/install.ts';
import { installJars } from '../native/maven.ts';

const version = '5.19.0';
const artifacts = [
  ...['broker', 'jaas', 'amqp', 'kahadb-store'].map((part) => `org.apache.activemq:activemq-${part}:${version}`),
  'org.slf4j:slf4j-simple:2.0.17',
];
const launcher = join(import.meta.dirname, '../native/ServeActiveMq.java');
const quickStart = ['-Xmx256m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];

function install(): Promise<string> {
  return installJars(`activemq-${version}`, artifacts);
}

/** ActiveMQ Classic. An instance whose `kahadb` folder is another's stands by until that one is gone. */
export default {
  install,
  async command({ ports: [port] }: Site): Promise<Command> {
    const file = program('java', 'ActiveMQ needs Java 17 or later. Install it (Debian: default-jre-headless).');
    const jvm = [...quickStart, '-cp', join(await install(), 'libs', '*')];
    return { file, args: [...jvm, launcher, `${loopback}:${port}`] };
  },
  ready: /Apache ActiveMQ .* started|is locked by another server/,
  url: (port: number): string => `amqp://test:test@${loopback}:${port}`,
} satisfies ServerDefinition;
