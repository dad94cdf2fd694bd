import { userInfo } from 'node:os';
import { MOMENT_HINT, parseMoment } from '@quittance/console';
import { CUSTODY_CAUSES, type CustodyFilter, type Duration, type Intervention, parseDuration } from '@quittance/core';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { CommandError, EXIT } from './exit.ts';

/** In milliseconds. */
export function duration(text: string): number {
  try {
    return parseDuration('It', text);
  } catch {
    throw new InvalidArgumentError('Give a number with its unit, such as 90s, 15m, 4h or 2d.');
  }
}

export function utcTime(text: string): Date {
  if (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(text) && Number.isFinite(Date.parse(text))) return new Date(text);
  throw new InvalidArgumentError('Give a time such as 2030-01-31T03:15:00Z.');
}

export function moment(text: string): Date | Duration {
  const time = parseMoment(text);
  if (time === undefined) throw new InvalidArgumentError(MOMENT_HINT);
  return time;
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

function whoAmI(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return `uid ${process.getuid?.()}`;
  }
}

/** Gives a command the options that are kept as an `Intervention`. */
export function addIntervention(command: Command): Command {
  return command
    .option('--reason <text>', 'why, for the record; every change needs one')
    .hook('preAction', (): void => {
      const { reason, dryRun } = command.opts();
      if (reason === undefined && !dryRun) throw new CommandError(EXIT.usage, 'Say why, with --reason.');
    })
    .addOption(new Option('--by <name>', 'who, for the record').default(whoAmI(), 'your user name'));
}

/** Only a dry run can lack a reason, and it is not recorded. */
export function interventionOf({ by, reason = 'A dry run.' }: Intervention): Intervention {
  return { by, reason };
}

export type FilterOptions = Pick<
  CustodyFilter,
  'tenant' | 'consumer' | 'owner' | 'cause' | 'olderThan' | 'group' | 'error'
> & {
  readonly since?: Date | Duration;
  readonly until?: Date | Duration;
};

/** The names under which `addFilters` leaves its options. */
export const FILTERS = ['tenant', 'consumer', 'owner', 'cause', 'olderThan', 'group', 'error', 'since', 'until'];

export function addFilters(command: Command, causes: readonly string[] = CUSTODY_CAUSES): Command {
  return command
    .option('--tenant <tenant>', "only this tenant's")
    .option('--consumer <name>', "only this consumer's")
    .option('--owner <name>', 'only those of handlers with this owner')
    .addOption(new Option('--cause <cause>', 'only those held for this cause').choices(causes))
    .option('--older-than <duration>', 'only those held for this long, such as 2h', duration)
    .option('--group <id>', 'only the dead letters of this group, from `failures`')
    .option('--error <text>', 'only those whose reason contains this, in any case')
    .option(
      '--since <time>',
      'only dead letters that failed since this time in UTC, or this long ago, such as 2h',
      moment,
    )
    .option('--until <time>', 'only dead letters that failed before this', moment);
}

export function filterOf(options: FilterOptions): CustodyFilter {
  const { tenant, consumer, owner, cause, olderThan, group, error, since, until } = options;
  return { tenant, consumer, owner, cause, olderThan, group, error, failedSince: since, failedBefore: until };
}
